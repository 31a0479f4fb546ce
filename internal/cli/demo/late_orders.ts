const [orders, customers] = await Promise.all([tools.shop.list_orders({ status: "any" }), tools.crm.list_customers()]);
const key = new Set(customers.filter((c) => c.tier === "gold").map((c) => c.id));
const late = orders.filter((o) => o.status === "late" && key.has(o.customer_id));
await tools.crm.add_note({ text: `${late.length} orders of gold customers are late` });
({ late: late.length, worth: Math.round(late.reduce((sum, o) => sum + o.total, 0)) });
