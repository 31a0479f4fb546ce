// Calls that are in flight together run together.
const [issues, people] = await Promise.all([
  tools.tracker.list_issues({ repo: "octo/demo" }),
  tools.tracker.list_people(),
]);
const teamOf = new Map<string, string>(people.map((person) => [person.id, person.team]));
const load: Record<string, number> = {};
for (const issue of issues) {
  const team = teamOf.get(issue.assignee) ?? "nobody";
  load[team] = (load[team] ?? 0) + 1;
}
return load;

// Output:
// {"core":2,"nobody":1,"billing":1}
