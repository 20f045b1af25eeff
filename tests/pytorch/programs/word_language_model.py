"""An LSTM language model with tied weights, SGD by hand and a pickled model."""

import math

import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.onnx

torch.manual_seed(1111)
words = "a node keeps what it saw and a sweep visits each node once".split() * 8
word2idx = {w: i for i, w in enumerate(sorted(set(words)))}
ids = torch.tensor([word2idx[w] for w in words]).type(torch.int64)
ntokens, bptt, bsz = len(word2idx), 6, 4
data = ids.narrow(0, 0, ids.size(0) // bsz * bsz).view(bsz, -1).t().contiguous()


class RNNModel(nn.Module):
    def __init__(self, rnn_type, ntoken, nhid, nlayers):
        super(RNNModel, self).__init__()
        self.drop = nn.Dropout(0.2)
        self.encoder = nn.Embedding(ntoken, nhid)
        self.rnn = getattr(nn, rnn_type)(nhid, nhid, nlayers)
        self.decoder = nn.Linear(nhid, ntoken)
        self.decoder.weight = self.encoder.weight
        self.encoder.weight.data.uniform_(-0.5, 0.5)
        nn.init.zeros_(self.decoder.bias)
        for name, p in self.rnn.named_parameters():
            if "bias_ih" in name:
                p.data[nhid : 2 * nhid].fill_(1.0)
        self.nhid, self.nlayers = nhid, nlayers

    def forward(self, input, hidden):
        output, hidden = self.rnn(self.drop(self.encoder(input)), hidden)
        return F.log_softmax(self.decoder(output).view(-1, ntokens), dim=1), hidden

    def init_hidden(self, bsz):
        weight = next(self.parameters())
        return (
            weight.new_zeros(self.nlayers, bsz, self.nhid),
            weight.data.new(self.nlayers, bsz, self.nhid).zero_(),
        )


def repackage_hidden(h):
    return h.detach() if isinstance(h, torch.Tensor) else tuple(repackage_hidden(v) for v in h)


model, criterion, lr = RNNModel("LSTM", ntokens, 8, 2), nn.NLLLoss(), 4.0
for epoch in range(2):
    hidden = model.init_hidden(bsz)
    for i in range(0, data.size(0) - 1, bptt):
        n = min(bptt, len(data) - 1 - i)
        model.zero_grad()
        output, hidden = model(data[i : i + n], repackage_hidden(hidden))
        loss = criterion(output, data[i + 1 : i + 1 + n].view(-1))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.25)
        for p in model.parameters():
            p.data.add_(p.grad, alpha=-lr)
        print(
            "| epoch {:3d} | loss {:.5f} | ppl {:8.3f}".format(epoch, loss.item(), math.exp(loss))
        )
    with open("model.pt", "wb") as f:
        torch.save(model, f)

with open("model.pt", "rb") as f:
    model = torch.load(f, weights_only=False)
model.rnn.flatten_parameters()
model.eval()
print(model.decoder.weight is model.encoder.weight, len(list(model.parameters())))
hidden, input = model.init_hidden(1), torch.randint(ntokens, (1, 1), dtype=torch.long)
with torch.no_grad():
    for _ in range(6):
        output, hidden = model(input, hidden)
        word_idx = torch.multinomial(output.squeeze().div(0.8).exp().cpu(), 1)[0]
        input.fill_(word_idx)
        print(sorted(word2idx)[word_idx], end=" ")
