"""Generates token by token with an untrained GPT-2."""

import torch
import transformers

torch.manual_seed(0)
model = transformers.GPT2LMHeadModel(transformers.GPT2Config()).cuda().half().eval()
prompt = torch.arange(16, device="cuda")[None]
tokens = model.generate(prompt, min_new_tokens=300, max_new_tokens=300, pad_token_id=0)
print(tokens.shape)
