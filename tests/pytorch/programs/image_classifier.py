"""A small CNN on a custom data set, with a train and a test function."""

from __future__ import print_function

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.optim as optim
from torch.autograd import Variable
from torch.optim.lr_scheduler import StepLR
from torch.utils.data import DataLoader, Dataset
from torch.utils.data.sampler import SubsetRandomSampler


class Bars(Dataset):
    def __init__(self, n):
        rng = np.random.RandomState(0)
        self.labels = rng.randint(3, size=n)
        self.images = rng.randint(0, 100, (n, 12, 12, 1)).astype(np.uint8)
        for image, label in zip(self.images, self.labels):
            image[4 * label : 4 * label + 2] += 150

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        image = torch.from_numpy(self.images[index]).permute(2, 0, 1).float().div(255)
        return image.sub_(0.3).div_(0.2), self.labels[index]


class Net(nn.Module):
    def __init__(self):
        super(Net, self).__init__()
        self.conv1 = nn.Conv2d(1, 4, 3, 1)
        self.conv2 = nn.Conv2d(4, 6, kernel_size=2)
        self.pool = nn.MaxPool2d(2, 2)
        self.dropout = nn.Dropout(0.25)
        self.fc1 = nn.Linear(6 * 2 * 2, 16)
        self.fc2 = nn.Linear(16, 3)

    def forward(self, x):
        x = self.pool(F.relu(self.conv1(x)))
        x = F.max_pool2d(F.relu(self.conv2(x)), (2, 2))
        x = self.dropout(torch.flatten(x, 1))
        return F.log_softmax(self.fc2(F.relu(self.fc1(x))), dim=1)


def train(model, device, loader, optimizer, epoch):
    model.train()
    for batch_idx, (data, target) in enumerate(loader):
        data, target = Variable(data).to(device), target.to(device, non_blocking=True)
        optimizer.zero_grad()
        loss = F.nll_loss(model(data), target)
        loss.backward()
        optimizer.step()
        print(
            "Epoch: {} [{}/{} ({:.0f}%)]\tLoss: {:.6f}".format(
                epoch,
                batch_idx * len(data),
                len(loader.dataset),
                100.0 * batch_idx / len(loader),
                loss.item(),
            )
        )


def test(model, loader):
    model.eval()
    test_loss = correct = again = 0
    with torch.no_grad():
        for data, target in loader:
            output = model(data)
            test_loss += F.nll_loss(output, target, reduction="sum").item()
            pred = output.argmax(dim=1, keepdim=True)
            correct += pred.eq(target.view_as(pred)).sum().item()
            _, predicted = torch.max(output.data, 1)
            again += (predicted == target).sum()
    print(
        "Test loss: {:.4f}, correct: {} {}, {:.1f}%".format(
            test_loss, correct, again, 100 * again / 16
        )
    )


if __name__ == "__main__":
    torch.manual_seed(1)
    use_mps = torch.backends.mps.is_available()
    device = torch.device("cuda:0" if torch.cuda.is_available() else "mps" if use_mps else "cpu")
    dataset = Bars(56)
    train_loader = DataLoader(
        torch.utils.data.Subset(dataset, range(40)), batch_size=16, shuffle=True
    )
    test_loader = DataLoader(
        dataset, batch_size=10, sampler=SubsetRandomSampler(list(range(40, 56)))
    )
    model = Net().to(device)
    print(device, model)
    optimizer = optim.Adadelta(model.parameters(), lr=1.0)
    scheduler = StepLR(optimizer, step_size=1, gamma=0.7)
    for epoch in range(1, 4):
        train(model, device, train_loader, optimizer, epoch)
        test(model, test_loader)
        scheduler.step()
    torch.save(model.state_dict(), "cnn.pt")
    model = Net()
    model.load_state_dict(torch.load("cnn.pt", weights_only=True))
    test(model, test_loader)
    for name in model.state_dict():
        print(name, "\t", model.state_dict()[name].size())
