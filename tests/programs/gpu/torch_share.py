"""Hands a tensor on the GPU to a child, which changes it through CUDA's IPC."""

import torch


def double(values):
    values *= 2
    torch.cuda.synchronize()


if __name__ == "__main__":
    values = torch.arange(1000, device="cuda")
    child = torch.multiprocessing.get_context("spawn").Process(target=double, args=(values,))
    child.start()
    child.join()
    print(child.exitcode, values.sum().item())
