"""Turns a Chinese question, word by word, into the English that the rest of the analyst reads.

The data's own names and values stay as they are.
"""

import re
from collections.abc import Container

_HAN = re.compile(r"[\u3400-\u9fff]")
_DIGITS = dict(zip("零一二三四五六七八九", range(10), strict=True)) | {"两": 2}
_UNITS = {"十": 10, "百": 100, "千": 1000}
NUMERAL = r"(?:\d+|[零一二两三四五六七八九十百千]+)"

_WORDS = {
    # asking
    "which": "哪个 哪一个 哪些 哪种 哪位 哪家 哪款 哪类 哪名 哪一 哪",
    "what": "什么 是多少 为多少 是什么 怎么样 如何",
    "who": "谁",
    "which day": "哪天 哪一天",
    "when": "什么时候 何时",
    "how many": "多少 几个 几种 几 多少个 多少种 多少条 多少笔 多少名 多少位 多少家",
    "how many units": "多少件",
    "how much money": "多少钱",
    "list": "列出 显示 列举 给出",
    "each": "每个 各个 每一个 每种 每位 每家 每类 各 每",
    "by": "按照 按 根据",
    "and": "和 与 及 以及 并且 且 跟",
    "or": "或 或者",
    "not": "不是 不在 除了 不含 不包括 不",
    "never": "没有 从未 从没",
    # operations
    "total": "总 总共 一共 合计 总计 总和 总额 累计 共 之和 总量",
    "average": "平均 均值 平均值",
    "median": "中位数",
    "count": "个数 总数 条数 笔数 次数",
    "different": "不同 不重复",
    "most": "最多",
    "best": "最好",
    "best selling": "最畅销",
    "highest": "最高 最大 最大值",
    "least": "最少",
    "lowest": "最低 最小 最小值 最差",
    "most expensive": "最贵",
    "cheapest": "最便宜",
    "most common": "最常见",
    "earliest": "最早",
    "latest": "最晚 最新 最近",
    "youngest": "最年轻",
    "oldest": "最年长 最老",
    "top": "前 排名前",
    "bottom": "倒数",
    "sorted": "排序 排列 排名",
    "descending": "从高到低 从大到小 降序",
    "ascending": "从低到高 从小到大 升序",
    "more than": "大于 超过 高于 多于",
    "less than": "小于 低于 少于 不到",
    "at least": "至少 不少于 不低于 大于等于",
    "at most": "至多 不超过 不高于 小于等于",
    "equals": "等于",
    "trend": "趋势 走势 变化",
    "percentage": "占比 百分比 比例",
    "growth": "增长 增长率 同比 环比",
    "monthly": "每月 每个月 按月 月度 各月 逐月",
    "daily": "每天 每日 按天 按日",
    "weekly": "每周 按周",
    "yearly": "每年 按年 年度 逐年",
    "month": "月份 月",
    "quarter": "季度",
    "year": "年份 年",
    "pie": "饼图",
    "bar": "柱状图 条形图",
    "line chart": "折线图",
    "scatter": "散点图",
    "rows": "记录 行",
    # common subjects of data
    "sold": "卖 卖得 卖出 卖了 售出 销量 销售量",
    "sales": "销售额 销售 营业额 销售金额 业绩",
    "revenue": "收入 营收",
    "amount": "金额",
    "quantity": "数量 件数",
    "price": "价格 售价",
    "unit price": "单价",
    "cost": "成本 费用",
    "dollars": "美元 美金",
    "euros": "欧元",
    "spend": "支出 花费 消费",
    "profit": "利润",
    "discount": "折扣",
    "stock": "库存",
    "product": "产品 商品 货品",
    "order": "订单",
    "order count": "订单数 订单量 订单数量",
    "customer": "客户 顾客",
    "user": "用户",
    "supplier": "供应商",
    "salesperson": "销售员 业务员",
    "employee": "员工 职员",
    "headcount": "人数",
    "student": "学生",
    "teacher": "老师 教师",
    "course": "课程 科目",
    "class": "班级",
    "department": "部门",
    "company": "公司",
    "brand": "品牌",
    "store": "门店 店铺 商店",
    "channel": "渠道",
    "category": "类别 品类 分类",
    "type": "类型",
    "status": "状态",
    "region": "地区 区域 大区",
    "city": "城市",
    "province": "省份",
    "country": "国家",
    "name": "姓名 名字 名称",
    "id": "编号 号",
    "date": "日期",
    "time": "时间",
    "age": "年龄",
    "gender": "性别",
    "salary": "工资 薪水 薪资 月薪",
    "bonus": "奖金",
    "score": "分数 成绩 得分",
    "rating": "评分",
    "weight": "重量 体重",
    "height": "身高 高度",
    "temperature": "温度 气温",
    "population": "人口",
    "north": "北部 北区 北方",
    "south": "南部 南区 南方",
    "east": "东部 东区",
    "west": "西部 西区",
    # stop words
    "": "的 了 是 有 在 吗 呢 呀 吧 请 请问 帮我 我 我们 一下 统计 计算 查询 "
    "查看 看看 告诉 所有 全部 分别 中 里 为 得 个 位 名 人 元 岁 件 条 笔 款 种 "
    "数据 表 情况 画 用 那 那么 只看 来自 随 从 到 都",
}
_ENGLISH = {word: english for english, words in _WORDS.items() for word in words.split()}
_MAX_WORD_LENGTH = 24


def is_chinese(text: str) -> bool:
    return bool(_HAN.search(text))


def number(text: str) -> int:
    """Parses a number in digits or Chinese numerals."""
    if text.isdigit():
        return int(text)
    total = digit = 0
    for character in text:
        if character in _UNITS:
            total, digit = total + (digit or 1) * _UNITS[character], 0
        else:
            digit = digit * 10 + _DIGITS[character]
    return total + digit


def gloss(text: str, own: Container[str] = ()) -> str:
    """Translates word by word, keeping `own`: the data's names and values, in lower case."""
    if not is_chinese(text):
        return text
    words: list[str] = []
    position, unknown = 0, False
    while position < len(text):
        word, english = _next_word(text, position, own)
        position += len(word)
        if english is None and unknown:
            words[-1] += word
        else:
            words.append(word if english is None else english)
        unknown = english is None
        # "销量最高的产品" is "sold highest which product".
        if word.startswith("最") and text[position : position + 1] == "的":
            words.append("which")
    english = " ".join(" ".join(words).split())
    english = re.sub(r"(\d[\d.]{0,40}+) 以(上|下)", _bound, english)
    return english.replace("how many order count", "how many order").replace("headcount", "count")


def _next_word(text: str, position: int, own: Container[str]) -> tuple[str, str | None]:
    rest = text[position : position + _MAX_WORD_LENGTH]
    for length in range(len(rest), 0, -1):
        word = rest[:length]
        if is_chinese(word) and word.lower() in own and (length > 1 or word not in _ENGLISH):
            return word, word
        if word in _ENGLISH:
            return word, _ENGLISH[word]
    if found := re.match(rf"(\d+\.\d+|{NUMERAL})([万亿]?)(?![A-Za-z])", rest):
        value = float(found[1]) if "." in found[1] else number(found[1])
        return found[0], f"{value * {'万': 10**4, '亿': 10**8, '': 1}[found[2]]:.15g}"
    if found := re.match(r"[A-Za-z0-9_À-ɏ]+", text[position:]):
        return found[0], found[0]
    return (rest[0], None) if is_chinese(rest[0]) else (rest[0], rest[0])


def _bound(found: re.Match[str]) -> str:
    return f"at least {found[1]}" if found[2] == "上" else f"at most {found[1]}"
