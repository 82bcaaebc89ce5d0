from support.cli import write_tree
from support.gated import add_skill


def test_the_block_has_the_visible_skills_escaped_and_in_order(clawhub, work):
    write_tree(work, {"skills/Socks/SKILL.md": "---\ndescription: 🧦 & <mittens>\n---\n"})
    add_skill(work / "skills", "notes")
    add_skill(work / "skills", "gated", requires={"bins": ["absent"]})
    add_skill(work / "skills", "manual", front="disable-model-invocation: true\n")

    assert clawhub("prompt").out.splitlines() == [
        "<available_skills>",
        "  <skill>",
        "    <name>notes</name>",
        "    <description>Helps with notes.</description>",
        "    <location>~/work/skills/notes/SKILL.md</location>",
        "  </skill>",
        "  <skill>",
        "    <name>Socks</name>",
        "    <description>🧦 &amp; &lt;mittens&gt;</description>",
        "    <location>~/work/skills/Socks/SKILL.md</location>",
        "  </skill>",
        "</available_skills>",
    ]
    cost = clawhub("prompt", "--json").json
    assert [skill["characters"] for skill in cost["skills"]] == [97 + 5 + 17 + 28, 97 + 5 + 24 + 28]
    assert (cost["characters"], cost["olderCharacters"]) == (370 + 301, 195 + 301)


def test_the_cost_is_largest_first_and_names_what_the_limits_change(clawhub, configure, work):
    write_tree(work, {"skills/b/SKILL.md": f"---\ndescription: {'word ' * 200}\n---\n"})
    add_skill(work / "skills", "a")
    add_skill(work / "skills", "c")
    configure(skills={"limits": {"maxSkillsInPrompt": 2, "maxSkillsPromptChars": 900}})

    rows = [line.split() for line in clawhub("prompt", "--cost").out.splitlines()]

    assert [(row[0], row[4:]) for row in rows[1:4]] == [("b", ["shortened"]), ("a", []), ("c", ["cut"])]
    assert "cuts 1 skill and shortens 1 description" in clawhub("prompt").err
    assert "skills.limits.maxSkillsInPrompt" in clawhub("status", "c", "--check", code=1).err


def test_no_skills_cost_nothing(clawhub):
    assert clawhub("prompt").out == ""
    assert clawhub("prompt", "--json").json["characters"] == 0
