"""Reading and editing SPIR-V: the one representation in which front ends and backends meet."""
