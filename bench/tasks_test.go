package bench

// task is one job as an agent does it through Glovebox.
type task struct {
	name, query string
	// look is a first script, for an agent that has not yet seen what the tools return.
	look, script string
	// small marks a task with next to no data.
	small bool
}

var tasks = []task{
	{name: "Filter and sort records", query: "list issues", look: "tools.work.list_issues(repo='a/b')[0]", script: `
bugs = [i for i in tools.work.list_issues(repo='a/b') if i['state'] == 'open' and 'bug' in i['labels']]
[(i['number'], i['title']) for i in sorted(bugs, key=lambda i: -i['comments'])[:5]]`},
	{name: "Join two sources", query: "orders and customer contacts", look: "[tools.work.list_orders()[0], tools.work.list_contacts()[0]]", script: `
const [orders, contacts] = await Promise.all([tools.work.list_orders(), tools.work.list_contacts()]);
const country = new Map(contacts.map((c) => [c.id, c.country])), sales = {};
for (const o of orders) if (o.status === "paid") sales[country.get(o.customer_id)] = Math.round((sales[country.get(o.customer_id)] ?? 0) + o.total);
sales`},
	{name: "Count errors in a log", query: "read access log", look: "tools.work.read_log(service='web')[:200]", script: `
from collections import Counter
Counter(f[2] for f in map(str.split, tools.work.read_log(service='web').splitlines()) if f[3] == '500')`},
	{name: "Pivot a CSV", query: "export spreadsheet", look: "tools.work.export_sheet(name='sales')[:200]", script: `
import collections, csv
revenue = collections.Counter()
for row in csv.DictReader(tools.work.export_sheet(name='sales').splitlines()):
    revenue[row['region']] += int(row['units']) * float(row['price'])
{region: round(total) for region, total in revenue.items()}`},
	{name: "Copy a document between tools", query: "meeting transcript, save a note", script: `
tools.work.save_note(customer='c7', text=tools.work.get_transcript(meeting='kickoff'))`},
	{name: "Find passages in documents", query: "wiki pages", look: "{k: str(v)[:40] for k, v in tools.work.list_pages()[0].items()}", script: `
import re
[(p['title'], m.group()) for p in tools.work.list_pages() for m in re.finditer('.{40}invoice limit.{40}', p['text'])][:3]`},
	{name: "Statistics of a time series", query: "metric time series", look: "tools.work.query_metric(name='latency')[:2]", script: `
import statistics
values = [point['value'] for point in tools.work.query_metric(name='latency')]
{'median': statistics.median(values), 'p99': statistics.quantiles(values, n=100)[98]}`},
	{name: "Walk a tree", query: "package dependencies", look: "list(tools.work.get_dependencies(package='app'))", script: `
const licences = {};
const walk = (p) => { licences[p.license] = (licences[p.license] ?? 0) + 1; p.dependencies.forEach(walk) };
walk(await tools.work.get_dependencies({ package: "app" }));
licences`},
	{name: "Find duplicates", query: "list contacts", look: "tools.work.list_contacts()[0]", script: `
from collections import Counter
twice = [email for email, n in Counter(c['email'].lower() for c in tools.work.list_contacts()).items() if n > 1]
{'count': len(twice), 'first': twice[:5]}`},
	{name: "Act on many records", query: "list inbox, archive a message", look: "{k: str(v)[:40] for k, v in tools.work.list_messages()[0].items()}", script: `
old = [m['id'] for m in tools.work.list_messages() if m['from'].startswith('news') and not m['unread']]
len([tools.work.archive_message(id=id) for id in old])`},
	{name: "One small call", query: "weather", script: "tools.work.get_weather(city='Oslo')", small: true},
}

// publicTasks work on real replies, from the folder that -payloads names.
var publicTasks = map[string]task{
	"usgs-earthquakes.json": {name: "USGS earthquakes: the strongest", query: "earthquakes feed", look: "tools.work.usgs_earthquakes()", script: `
sorted(((f['properties']['mag'], f['properties']['place']) for f in tools.work.usgs_earthquakes()['features']), reverse=True)[:3]`},
	"mcp-spec-documents.json": {name: "MCP specification: find a page", query: "spec documents", look: "list(tools.work.mcp_spec_documents())", script: `
glovebox.compact(items=tools.work.mcp_spec_documents()['documents'], query='cancel a request', detail='summary', limit=2)`},
}
