import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoregraph.text import sentences


@pytest.mark.parametrize(
    "parts",
    [
        ["Dr. Lee sold 20.", "It was 3.5 vs. 4 before!", 'She said "no."', "why?"],
        ["1. Ask J. Roe, e.g. by mail.", "\n2. Wait"],
        ["他说：“好。”", "然后走了。"],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(parts):
    assert sentences(" ".join(parts)) == [part.strip() for part in parts]


@given(st.text(alphabet='aB1 .!"\n。好'))
def test_sentences_lose_nothing(text):
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())
