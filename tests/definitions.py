"""The method's definitions, written plainly in float64 with none of the package's code."""

import numpy as np
import torch


def centred_fft(images):
    return np.fft.fftshift(np.fft.fft2(np.asarray(images, dtype=np.float64)), axes=(-2, -1))


def keep_only(images, mask):
    return np.fft.ifft2(np.fft.ifftshift(centred_fft(images) * mask, axes=(-2, -1))).real


def partner(row, column, height, width):
    return (2 * (height // 2) - row) % height, (2 * (width // 2) - column) % width


def adcs(images, labels):
    labels = np.asarray(labels)
    means = [np.abs(centred_fft(images))[labels == c].mean(0) for c in range(labels.max() + 1)]
    return np.stack([sum(np.sign(own - other) for other in means).mean(0) for own in means])


def scores(model, images, labels):
    def losses(batch):
        logits = model(torch.from_numpy(batch)).detach()
        return torch.nn.functional.cross_entropy(logits, labels, reduction="none").numpy()

    height, width = images.shape[-2:]
    clean = losses(images.double().numpy())
    result = np.zeros((int(labels.max()) + 1, height, width))
    for point in np.ndindex(height, width):
        mask = np.ones((height, width))
        mask[point] = mask[partner(*point, height, width)] = 0
        rise = losses(keep_only(images, mask)) - clean
        for label in range(len(result)):
            result[label][point] = rise[labels.numpy() == label].mean()
    return result
