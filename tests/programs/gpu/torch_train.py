"""Trains a ResNet for a few steps, through cuDNN, cuBLAS and forked data loaders."""

import torch
import torchvision

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
model = torchvision.models.resnet18(num_classes=10).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
data = torch.utils.data.TensorDataset(torch.randn(320, 3, 32, 32), torch.randint(10, (320,)))
loader = torch.utils.data.DataLoader(
    data, 16, num_workers=2, pin_memory=True, multiprocessing_context="fork"
)
for _ in range(2):
    for images, labels in loader:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images.cuda()), labels.cuda())
        loss.backward()
        optimizer.step()
print(loss.item())
