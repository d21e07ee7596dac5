"""The real engine, run against scripted devices on a virtual clock, from a seed.

`scenarios` draws a lab, its cases and its strikes from the seed. `simulation` calls `execute` on
it, with the `stand_ins` in place of threads, shells and sessions. Those lead to the `machines`,
where the doctest `binary` runs. `checks` then compares what was stored with what really happened.
"""
