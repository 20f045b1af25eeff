"""Deep Q-learning with a replay memory and a softly updated target network."""

import random
from collections import deque, namedtuple

import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.optim as optim

random.seed(0)
torch.manual_seed(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
Transition = namedtuple("Transition", ("state", "action", "next_state", "reward"))
BATCH_SIZE, GAMMA, TAU = 8, 0.9, 0.2


class DQN(nn.Module):
    def __init__(self):
        super(DQN, self).__init__()
        self.layer1, self.layer2 = nn.Linear(5, 12), nn.Linear(12, 2)

    def forward(self, x):
        return self.layer2(F.relu(self.layer1(x)))


policy_net, target_net = DQN().to(device), DQN().to(device)
target_net.load_state_dict(policy_net.state_dict())
optimizer = optim.AdamW(policy_net.parameters(), lr=0.02, amsgrad=True)
memory = deque([], maxlen=100)


def observe(place):
    return F.one_hot(torch.tensor(place), 5).to(torch.float32).unsqueeze(0)


def select_action(state):
    if random.random() < 0.5:
        return torch.tensor([[random.randrange(2)]], device=device, dtype=torch.long)
    with torch.no_grad():
        return policy_net(state).max(1).indices.view(1, 1)


def optimize_model():
    batch = Transition(*zip(*random.sample(memory, BATCH_SIZE)))
    non_final = torch.tensor(
        tuple(map(lambda s: s is not None, batch.next_state)), dtype=torch.bool
    )
    q = policy_net(torch.cat(batch.state)).gather(1, torch.cat(batch.action))
    next_values = torch.zeros(BATCH_SIZE, device=device)
    next_values[non_final] = (
        target_net(torch.cat([s for s in batch.next_state if s is not None])).max(1)[0].detach()
    )
    loss = nn.SmoothL1Loss()(q, (next_values * GAMMA + torch.cat(batch.reward)).unsqueeze(1))
    optimizer.zero_grad()
    loss.backward()
    for param in policy_net.parameters():
        param.grad.data.clamp_(-0.1, 0.1)
    optimizer.step()
    return loss


place = 2
for t in range(24):
    state = observe(place)
    action = select_action(state)
    place += 2 * action.item() - 1
    done = place in (0, 4)
    memory.append(
        Transition(
            state, action, None if done else observe(place), torch.tensor([float(place == 4)])
        )
    )
    place = 2 if done else place
    if len(memory) < BATCH_SIZE:
        continue
    print(t, place, round(float(optimize_model().detach()), 6))
    if t % 2:
        target_state, policy_state = target_net.state_dict(), policy_net.state_dict()
        for key in policy_state:
            target_state[key] = policy_state[key] * TAU + target_state[key] * (1 - TAU)
        target_net.load_state_dict(target_state)
    else:
        for target, source in zip(target_net.parameters(), policy_net.parameters()):
            target.data.copy_(TAU * source.data + (1.0 - TAU) * target.data)
