"""A GRU encoder on packed sequences, and a decoder with additive attention and teacher forcing."""

from __future__ import division, unicode_literals

import random

import torch
import torch.nn as nn
import torch.nn.functional as F
from torch import optim
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import DataLoader, RandomSampler

random.seed(0)
torch.manual_seed(0)
PAD, SOS, VOCAB, HIDDEN = 0, 1, 8, 6
sentences = [[random.randrange(2, VOCAB) for _ in range(random.randint(2, 5))] for _ in range(12)]


def collate(batch):
    source = pad_sequence([torch.tensor(s) for s in batch], padding_value=PAD)
    target = pad_sequence([torch.LongTensor(s[::-1]) for s in batch], batch_first=True)
    return source, torch.tensor([len(s) for s in batch]), target


class Encoder(nn.Module):
    def __init__(self):
        super(Encoder, self).__init__()
        self.embedding = nn.Embedding(VOCAB, HIDDEN, padding_idx=PAD)
        self.gru = nn.GRU(HIDDEN, HIDDEN, bidirectional=True)

    def forward(self, source, lengths):
        packed = pack_padded_sequence(
            self.embedding(source), lengths.to("cpu"), enforce_sorted=False
        )
        outputs, hidden = self.gru(packed)
        outputs, _ = pad_packed_sequence(outputs)
        return (outputs[:, :, :HIDDEN] + outputs[:, :, HIDDEN:]).permute(1, 0, 2), hidden[-1]


class Decoder(nn.Module):
    def __init__(self):
        super(Decoder, self).__init__()
        self.embedding = nn.Embedding(VOCAB, HIDDEN)
        self.attn = nn.Linear(2 * HIDDEN, HIDDEN)
        self.v = nn.Parameter(torch.FloatTensor(HIDDEN))
        self.v.data.uniform_(-0.4, 0.4)
        self.cell = nn.GRUCell(2 * HIDDEN, HIDDEN)
        self.out = nn.Linear(HIDDEN, VOCAB)

    def forward(self, token, hidden, keys, mask):
        query = hidden.unsqueeze(1).repeat(1, keys.size(1), 1)
        scores = torch.sum(self.v * self.attn(torch.cat((query, keys), 2)).tanh(), dim=2)
        scores.masked_fill_(mask == 0, -1e10)
        context = torch.bmm(F.softmax(scores, dim=1).unsqueeze(1), keys).squeeze(1)
        hidden = self.cell(torch.cat((self.embedding(token), context), dim=1), hidden)
        return self.out(hidden), hidden


encoder, decoder = Encoder(), Decoder()
optimizer = optim.RMSprop(list(encoder.parameters()) + list(decoder.parameters()), lr=0.01)
plateau = optim.lr_scheduler.ReduceLROnPlateau(
    optimizer, "min", factor=0.5, patience=0, threshold=0.2
)
criterion = nn.CrossEntropyLoss(ignore_index=PAD)
loader = DataLoader(sentences, sampler=RandomSampler(sentences), batch_size=6, collate_fn=collate)
for epoch in range(3):
    for source, lengths, target in loader:
        keys, hidden = encoder(source, lengths)
        token = torch.empty(len(target), dtype=torch.long).fill_(SOS)
        outputs = torch.zeros(target.shape[1], len(target), VOCAB)
        for t in range(target.shape[1]):
            outputs[t], hidden = decoder(token, hidden, keys, (source != PAD).t())
            _, topi = outputs[t].topk(1)
            token = target[:, t] if random.random() < 0.5 else topi.squeeze(-1).detach()
        loss = criterion(outputs.view(-1, VOCAB), target.T.reshape(-1))
        optimizer.zero_grad()
        loss.backward()
        _ = nn.utils.clip_grad_value_(decoder.parameters(), 0.1)
        optimizer.step()
    plateau.step(loss.detach())
    print("%d %.5f %g" % (epoch, loss.item(), optimizer.param_groups[0]["lr"]))
