"""Checks the flags that Stallscope writes against those that the engines define."""
