# In a script that has await in it, a call gives an awaitable.
import asyncio

stale = [issue for issue in await tools.tracker.list_issues(repo="octo/demo") if issue["days_open"] > 30]
await asyncio.gather(*(tools.tracker.add_comment(number=issue["number"], body="Any news?") for issue in stale))
print(f"asked about {len(stale)} issues")

# Output:
# asked about 2 issues
