import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_reach import ReachError
from agent_reach_router.ranking.actions import Action, Verbs
from agent_reach_router.ranking.resources import WordLists
from tests.router.catalogs import STOCK, WEATHER, names, router_in

LISTS = WordLists.load()
VERBS = Verbs(LISTS)
CHANGES = [verb for kind in ("create", "update", "delete", "do") for verb in LISTS.actions[kind]]


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("Where is my refund?", "LOOK"),
        ("refund status of A-17", "LOOK"),
        ("don’t cancel it", "LOOK"),
        ("can I cancel my order?", "LOOK"),
        ("I need my bank statement", "LOOK"),
        ("I want my money back", "UNSTATED"),
        ("看看退款", "LOOK"),
        ("退款查询", "LOOK"),
        ("先别取消", "LOOK"),
        ("update the status to shipped", "UPDATE"),
        ("do not cancel it, change the address", "UPDATE"),
        ("can you refund A-17?", "DO"),
        ("可以帮我退款吗", "DO"),
        ("把订单取消掉", "DELETE"),
        ("book a room", "CREATE"),
        ("a book", "UNSTATED"),
        ("I want a refund", "DO"),
        ("don't place a new order", "LOOK"),
        ("don't place a new order, cancel this one", "DELETE"),
        ("not asking for a refund", "LOOK"),
        ("不要给客户发短信", "LOOK"),
        ("别把订单取消了", "LOOK"),
        ("尺码不对帮我退款", "DO"),
        ("退款就不用了", "LOOK"),
        ("refund amount for A-17", "LOOK"),
        ("退款到账时间", "LOOK"),
        ("send me the list of refunds", "LOOK"),
        ("send me my statement", "DO"),
        ("make sure it was refunded", "LOOK"),
        ("open order 8812", "LOOK"),
        ("库存调整记录", "LOOK"),
        ("删除聊天记录", "DELETE"),
    ],
)
def test_the_action_of_a_request_is_read_from_its_words(text, action):
    assert VERBS.intent(text).action is Action[action]


@given(
    st.sampled_from(
        ["don't {} it", "I do not want to {} it", "how do I {} it", "不要{}", "{}了吗"]
    ),
    st.sampled_from(CHANGES),
)
def test_a_change_that_is_negated_or_asked_about_is_only_a_look(form, verb):
    if form.isascii() == verb.isascii():
        assert VERBS.intent(form.format(verb)).action is Action.LOOK


async def test_a_teams_own_words_are_added_to_the_lists(tmp_path):
    (lists := tmp_path / "lists").mkdir()
    (lists / "synonyms.txt").write_text("zorblat stock  # our word for it")
    (lists / "actions.toml").write_text('delete = ["nuke"]')

    async with router_in(tmp_path, word_lists=lists) as mesh:
        await mesh.apply([STOCK, WEATHER])
        client = await mesh.client()
        synonym, verb = await client.route("units of zorblat"), await client.route("nuke the stock")

    assert (synonym.decision, names(synonym)[0]) == ("MATCH", "stock.level")
    assert verb.decision != "MATCH"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("actions.toml", "look = [", "actions.toml"),
        ("actions.toml", 'look = "peek"', "array"),
        ("actions.toml", 'lok = ["peek"]', "`lok` is none of look"),
        ("actions.toml", 'look = [" "]', "blank"),
        ("actions.toml", 'questions = ["("]', "unterminated"),
        ("synonym.txt", "a b", "synonyms.txt"),
    ],
)
def test_a_faulty_list_is_refused_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)

    with pytest.raises(ReachError, match=cause):
        WordLists.load(tmp_path)
