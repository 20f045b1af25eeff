"""REINFORCE with a learned baseline, on a walk along a line."""

from collections import deque, namedtuple

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.optim as optim
from torch.distributions import Categorical

torch.manual_seed(543)
SavedAction = namedtuple("SavedAction", ["log_prob", "value", "entropy"])
eps = np.finfo(np.float32).eps.item()


class Policy(nn.Module):
    def __init__(self):
        super(Policy, self).__init__()
        self.affine = nn.Linear(2, 16)
        self.dropout = nn.Dropout(p=0.2)
        self.action_head = nn.Linear(16, 2)
        self.value_head = nn.Linear(16, 1)
        self.saved, self.rewards = [], []

    def forward(self, x):
        x = F.relu(self.dropout(self.affine(x)))
        return F.softmax(self.action_head(x), dim=1), self.value_head(x)


policy = Policy()
optimizer = optim.Adam(policy.parameters(), lr=2e-2)


def select_action(state):
    probs, value = policy(torch.from_numpy(state).float().unsqueeze(0))
    m = Categorical(probs)
    action = m.sample()
    policy.saved.append(SavedAction(m.log_prob(action), value[0], m.entropy()))
    return action.item()


def finish_episode():
    R, returns, policy_loss, value_loss = 0, deque(), [], []
    for r in policy.rewards[::-1]:
        R = r + 0.9 * R
        returns.appendleft(R)
    returns = torch.tensor(returns)
    returns = (returns - returns.mean()) / (returns.std() + eps)
    for (log_prob, value, entropy), R in zip(policy.saved, returns):
        policy_loss.append(-log_prob * (R - value.item()) - 0.01 * entropy)
        value_loss.append(F.smooth_l1_loss(value, torch.tensor([R])))
    optimizer.zero_grad()
    loss = torch.cat(policy_loss).sum() + torch.stack(value_loss).sum()
    loss.backward()
    optimizer.step()
    del policy.rewards[:]
    del policy.saved[:]
    return loss


for i_episode in range(6):
    place = 0
    for t in range(8):
        place += 2 * select_action(np.array([place / 4, t / 8])) - 1
        policy.rewards.append(float(place > 0) + 0.1 * t)
    print(f"Episode {i_episode}\tplace {place}\tloss {finish_episode():.5f}")
