"""The benchmarks, filed by operation. `scripts/bench --help` lists them, and harness/ runs them."""
