from collections import Counter

spent = Counter()
for order in tools.shop.list_orders(status="any"):
    spent[order["customer_id"]] += order["total"]
names = {c["id"]: c["name"] for c in tools.crm.list_customers()}
{names[customer]: round(total) for customer, total in spent.most_common(3)}
