"""Speed, memory and simulation studies. Run them with `python -m benchmarks [NAME]...`."""
