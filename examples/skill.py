# A saved script is a tool like any other: search finds it, and either language calls it.
if not any(tool["name"] == "count_label" for tool in glovebox.search(server="skills")):
    glovebox.save_skill(
        name="count_label",
        description="Counts the issues that have a label",
        code="sum(context['label'] in i['labels'] for i in tools.tracker.list_issues(repo='octo/demo'))",
    )
tools.skills.count_label(label="bug")

# Output:
# 3
