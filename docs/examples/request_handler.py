"""A request handler that judges each payment by the same card's recent ones. Threads may share the stream."""

from incdbscan import Stream

stream = Stream(features="amount", key="card", eps=10, min_samples=3, window=100, warm_up=5, emit="alerts")


def handle(payment: dict) -> tuple[int, str]:
    records = stream.process_one(payment)
    if records.refused:
        return 400, records.refused[0].reason
    unusual = any(record["kind"] == "noise" for record in records)
    return 200, "review" if unusual else "approve"


for amount in (12, 15, 9, 20, 14, 17, 950, "n/a"):
    print(amount, *handle({"card": "A", "amount": amount}))
