"""widemargin beside scikit-learn and scikit-learn-intelex; see docs/benchmarks.md."""
