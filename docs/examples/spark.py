"""A keyed history on Spark: each device's events are clustered in a task, and the alerts form a table."""

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from incdbscan import Stream

ALERTS = pa.schema({"key": pa.string(), "step": pa.int64(), "kind": pa.string(), "score": pa.float64()})


def alerts_of(events: pa.Table) -> pa.Table:
    stream = Stream(features="value", eps=1, min_samples=3, window=50, key="device", emit="alerts")
    parts = stream.process(events.sort_by("position")), stream.finish()  # Spark keeps no order in a group
    return pa.concat_tables(part.to_arrow(ALERTS.names) for part in parts).cast(ALERTS)


spark = SparkSession.builder.master("local[2]").config("spark.driver.host", "127.0.0.1").getOrCreate()
history = spark.range(900).selectExpr(
    "id AS position", "concat('pump-', id % 3) AS device", "IF(id = 700, 99.0D, sin(id)) AS value"
)
alerts = history.groupBy("device").applyInArrow(alerts_of, from_arrow_schema(ALERTS))
for alert in alerts.where("kind = 'noise'").collect():
    print(f"{alert.key}: step {alert.step} is noise")
spark.stop()
