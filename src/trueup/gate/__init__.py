"""The performance gates: `compare` judges saved results, and `ab` measures two programs itself."""
