# Read a lot, and return a little. The last expression is the script's value.
issues = tools.tracker.list_issues(repo="octo/demo")
[issue["title"] for issue in issues if "bug" in issue["labels"] and issue["days_open"] > 30]

# Output:
# ["Crash on empty input","Slow start"]
