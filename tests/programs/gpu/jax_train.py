"""Fits a small network with JAX."""

import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # noqa: E402

assert jax.default_backend() == "gpu"
inputs, first, second = jax.random.normal(jax.random.key(0), (3, 128, 128))


@jax.jit
@jax.value_and_grad
def loss(weights):
    return (jax.numpy.tanh(inputs @ weights[0]) @ weights[1] - inputs).var()


weights = (first, second)
for _ in range(100):
    value, gradients = loss(weights)
    weights = jax.tree.map(lambda weight, gradient: weight - gradient, weights, gradients)
print(f"{float(value):.1f}")
