"""A publisher with a static site and a channel of your own."""

import scoregraph as sg


class Noticeboard(sg.Channel):
    name = "noticeboard"

    def format(self, article):
        return article.title.upper()

    def post(self, slug, content, key):
        print("Pinned up:", content)


press = sg.publisher([sg.Site("site"), Noticeboard()], banned=["guaranteed"], daily_cap=3)

if __name__ == "__main__":
    run = sg.blocking(sg.run(press, "# New opening hours\n\nFrom Monday we open at *eight*."))
    while run.waiting:
        run = sg.blocking(sg.approve(run.waiting[0]["id"]))
    print(run.output["answer"])
