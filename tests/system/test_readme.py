import re
import sys
from pathlib import Path

from tests.support.mesh import run_program
from tests.support.servers import Process
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]


async def test_the_readmes_agent_answers_the_readmes_client(mesh, client, tmp_path):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    serving, calling = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)

    async def is_served():
        return (await client.reach(intent="when do you open?", payload={"day": "Friday"})).ok

    async with Process([sys.executable, "-c", serving], tmp_path, env=mesh.environment):
        await eventually(is_served)
        ran = await run_program(sys.executable, "-c", calling, env=mesh.environment)

    assert (ran.out, ran.err) == ("9:00 to 18:00\nclosed\n", "")


def test_every_link_in_the_docs_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        (page.parent / path if path else page, anchor)
        for page in pages
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    ]

    assert links
    for target, anchor in links:
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings),
        ]
