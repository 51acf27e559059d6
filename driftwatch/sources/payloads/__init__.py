"""Opens what model servers log: batches, tensors and responses. One message may hold many rows."""
