"""The part of PyTorch's API that npseq promises."""

import functools

_NAMES = {
    "": """
        FloatTensor LongTensor Size Tensor abs allclose arange argmax as_tensor bmm bool cat chunk
        clamp cos cumsum device dot double einsum empty enable_grad eq equal erf exp eye flatten
        flip float float32 float64 from_numpy full gather get_rng_state gt inference_mode int32
        int64 isnan linspace load log log_softmax logsumexp long manual_seed matmul max mean min mm
        multinomial no_grad ones ones_like pow rand randint randn randperm relu reshape roll save
        set_rng_state sigmoid sin softmax sort split sqrt stack std sum tanh tensor topk transpose
        tril triu uint8 var where zeros zeros_like
        Generator bernoulli initial_seed normal seed set_printoptions""",
    "Tensor": """
        T add_ all any argmax backward bmm bool byte chunk clamp_ clone contiguous copy_ cpu cuda
        data detach device dim div_ double dtype eq exp expand expand_as fill_ flatten float gather
        grad grad_fn item log long masked_fill masked_fill_ max mean mul_ ndim ne new_zeros norm
        normal_ numel numpy permute repeat requires_grad requires_grad_ reshape retain_grad
        scatter_ shape size softmax split squeeze std sub_ sum t to tolist topk transpose type
        type_as unbind uniform_ unsqueeze unsqueeze_ view zero_ bernoulli_ random_""",
    "autograd": "Function Variable detect_anomaly grad gradcheck",
    "cuda": "is_available manual_seed manual_seed_all",
    "distributions": "Categorical",
    "nn": """
        BCELoss BCEWithLogitsLoss Conv1d Conv2d CrossEntropyLoss Dropout Embedding Flatten GELU GRU
        GRUCell Identity LSTM LSTMCell LayerNorm Linear LogSoftmax MSELoss MaxPool1d MaxPool2d
        Module ModuleDict ModuleList MultiheadAttention NLLLoss Parameter RNN RNNCell ReLU
        Sequential Sigmoid Softmax Tanh Transformer TransformerDecoder TransformerDecoderLayer
        TransformerEncoder TransformerEncoderLayer""",
    "nn.Embedding": "from_pretrained",
    "nn.Module": """
        apply children cpu cuda double eval float load_state_dict modules named_modules
        named_parameters parameters register_buffer register_forward_hook state_dict to train
        zero_grad""",
    "nn.Transformer": "generate_square_subsequent_mask",
    "nn.functional": """
        binary_cross_entropy binary_cross_entropy_with_logits conv1d conv2d cross_entropy dropout
        embedding gelu layer_norm linear log_softmax max_pool1d max_pool2d mse_loss nll_loss
        one_hot pad relu scaled_dot_product_attention sigmoid softmax tanh""",
    "nn.init": """
        constant_ kaiming_uniform_ normal_ ones_ orthogonal_ uniform_ xavier_normal_
        xavier_uniform_ zeros_ kaiming_normal_ trunc_normal_""",
    "nn.utils": "clip_grad_norm_ clip_grad_value_",
    "nn.utils.rnn": "PackedSequence pack_padded_sequence pad_packed_sequence pad_sequence",
    "optim": "Adam AdamW Optimizer SGD",
    "optim.lr_scheduler": "CosineAnnealingLR LambdaLR StepLR",
    "utils.data": """
        DataLoader Dataset IterableDataset RandomSampler SubsetRandomSampler TensorDataset
        WeightedRandomSampler random_split""",
}

NAMES = [f"{holder}.{name}".lstrip(".") for holder in _NAMES for name in _NAMES[holder].split()]


def resolve(library, name):
    return functools.reduce(getattr, name.split("."), library)
