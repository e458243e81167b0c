"""The part of the tracer that has to be Python: loader queues, optimizers and module names."""
