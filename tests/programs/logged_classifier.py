"""Tells praise from blame with a convolution, and logs the run to TensorBoard, in `runs`."""

import itertools

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, WeightedRandomSampler, random_split
from torch.utils.tensorboard import SummaryWriter

torch.manual_seed(4)
VERDICTS = {"dull": 0, "fine": 1, "moving": 1, "clever": 1}
parts = ["the plot", "this cast", "it"], ["is", "was not", "seems quite"], VERDICTS, ["", "to me"]
texts = [" ".join(words).split() for words in itertools.product(*parts)]
vocabulary = ["<pad>", *sorted({word for text in texts for word in text})]
examples = [
    (
        torch.tensor([vocabulary.index(word) for word in text]),
        sum(VERDICTS.get(word, 0) for word in text) ^ ("not" in text),
    )
    for text in texts
]


def collate(batch):
    ids, labels = zip(*batch)
    return pad_sequence(ids, batch_first=True), torch.tensor(labels)


training, held_out = random_split(examples, [56, 16])
labels = collate(list(training))[1]
sampler = WeightedRandomSampler(labels.bincount().reciprocal()[labels], len(training))
loader = DataLoader(training, 14, sampler=sampler, collate_fn=collate)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(len(vocabulary), 12, padding_idx=0)
        self.features = nn.Sequential(nn.Conv1d(12, 16, 3, padding=1, groups=2), nn.LeakyReLU(0.1))
        self.pools = nn.ModuleList([nn.AdaptiveMaxPool1d(1), nn.AdaptiveAvgPool1d(1)])
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(32, 2))

    def forward(self, ids):
        features = self.features(self.embedding(ids).mT)
        return self.head(torch.hstack([pool(features).squeeze(-1) for pool in self.pools]))


model, criterion = Classifier(), nn.CrossEntropyLoss()
optimizer = torch.optim.Adagrad(model.parameters(), 0.1, eps=1e-5)
schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "max", factor=0.5, patience=1)
with SummaryWriter("runs") as writer:
    for epoch in range(8):
        model.train()
        for step, (ids, labels) in enumerate(loader, epoch * len(loader)):
            loss = criterion(model(ids), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            writer.add_scalar("loss", loss, step)
            print("loss", loss.item())
        ids, labels = collate(list(held_out))
        with torch.no_grad():
            accuracy = torch.count_nonzero(model.eval()(ids).argmax(1) == labels) / len(labels)
        schedule.step(accuracy)
        writer.add_histogram("embedding", model.embedding.weight, epoch)
        print("accuracy", accuracy.item(), "rate", *schedule.get_last_lr())
