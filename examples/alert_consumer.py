"""Print each alert once: python examples/alert_consumer.py [BROKERS [TOPIC]]"""

import json
import sys

from kafka import KafkaConsumer

brokers = sys.argv[1] if len(sys.argv) > 1 else "localhost:9092"
topic = sys.argv[2] if len(sys.argv) > 2 else "linkcast.alerts"
consumer = KafkaConsumer(topic, bootstrap_servers=brokers, auto_offset_reset="earliest")
latest = {}  # by key, which is the alert's identity

for record in consumer:
    alert = json.loads(record.value)
    # Delivery is at least once, and `seq` rises for each key: skip what is not news.
    if alert["seq"] <= latest.get(record.key, -1):
        continue
    latest[record.key] = alert["seq"]
    print(alert["state"], alert["alert"], alert["summary"], flush=True)  # page someone here
