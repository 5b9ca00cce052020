"""`torch.utils.tensorboard`, through tensorboardX, which writes the same files."""

try:
    import tensorboardX
except ModuleNotFoundError as error:
    raise ImportError(
        "under npseq, torch.utils.tensorboard needs tensorboardX: pip install tensorboardX"
    ) from error


class SummaryWriter(tensorboardX.SummaryWriter):
    """With PyTorch's two ways of asking for the folder."""

    def get_logdir(self) -> str:
        return self.logdir

    log_dir = property(get_logdir)
