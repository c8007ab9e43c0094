"""Runs the manual's queries on ./tables, and prints their rows. Usage: tables.py ENGINE MANUAL"""

import json
import os
import re
import sys
import zipfile
from pathlib import Path

engine, manual = sys.argv[1], Path(sys.argv[2]).read_text()
if engine == "duckdb":
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False})

    def run(query):
        result = connection.execute(query)
        return [it[0] for it in result.description], result.fetchall()
else:
    import pyspark
    from pyspark.sql import SparkSession

    # Spark's Snappy takes any machine that has musl installed for a musl system.
    with zipfile.ZipFile(next(Path(pyspark.__file__).parent.glob("jars/snappy-java-*.jar"))) as jar:
        native = Path(jar.extract("org/xerial/snappy/native/Linux/x86_64/libsnappyjava.so")).parent
    os.environ["JAVA_TOOL_OPTIONS"] = f"-Dorg.xerial.snappy.lib.path={native}"
    settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "1"}
    settings |= {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()

    def run(query):
        result = spark.sql(query)
        return result.columns, result.collect()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", manual, re.DOTALL)


def rows(query):
    columns, found = run(query)
    return [dict(zip(columns, row, strict=True)) for row in found]


documented = dict(re.findall(r"^\| `(\w+)` \| (.*) \|$", manual, re.MULTILINE))
assert set(documented) == {it.name for it in Path("tables").iterdir()}
tables = {}
for table, columns in documented.items():
    run(blocks(engine)[0].replace("calls", table))
    actual, found = run(f"SELECT * FROM {table}")
    assert actual == ["pid", *re.findall(r"\w+", columns), "host", "rank"], (table, actual)
    tables[table] = [dict(zip(actual, row, strict=True)) for row in found]
print(json.dumps({**tables, "queries": [rows(query) for query in blocks("sql")]}))
