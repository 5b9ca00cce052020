"""The part of PyTorch's API that npseq promises."""

import functools

_NAMES = {
    "": """
        FloatTensor Generator LongTensor Size Tensor abs addmm allclose amax amin arange argmax
        as_tensor baddbmm bernoulli bincount bmm bool cat ceil chunk clamp clip concat cos cosh
        count_nonzero cumprod cumsum device diag diagonal dot double einsum empty enable_grad eq
        equal erf exp expm1 eye flatten flip float float32 float64 floor from_numpy full gather
        get_default_dtype get_num_threads get_rng_state gt histogram hstack iinfo inference_mode
        initial_seed int32 int64 isclose isfinite isinf isnan lerp linspace load log log10 log1p
        log2 log_softmax logaddexp logcumsumexp logical_and logical_not logical_or logsumexp
        long manual_seed matmul max mean meshgrid min mm movedim multinomial mv nan_to_num
        no_grad normal ones ones_like outer pow prod rand randint randn randperm reciprocal relu
        remainder reshape roll rsqrt save scatter_add seed set_default_dtype set_num_threads
        set_printoptions set_rng_state sigmoid sign sin sinh softmax sort split sqrt square
        stack std sum tan tanh tensor tile topk transpose tril triu uint8 unflatten unique var
        vstack where zeros zeros_like""",
    "Tensor": """
        T add_ addcdiv_ addcmul_ all any argmax backward bernoulli_ bmm bool byte chunk clamp_
        clone contiguous copy_ cpu cuda data detach device dim div_ double dtype element_size eq
        exp expand expand_as fill_ flatten float gather grad grad_fn index_add_ index_fill_ item
        log long mT masked_fill masked_fill_ max mean mul_ ndim ne new_empty new_zeros norm
        normal_ numel numpy permute random_ register_hook repeat requires_grad requires_grad_
        reshape reshape_as retain_grad scatter_ scatter_add_ shape size softmax split squeeze
        std stride sub_ sum t to tolist topk transpose type type_as unbind unfold uniform_
        unsqueeze unsqueeze_ view zero_""",
    "autograd": "Function Variable detect_anomaly grad gradcheck",
    "cuda": "is_available manual_seed manual_seed_all",
    "distributions": "Categorical",
    "nn": """
        AdaptiveAvgPool1d AdaptiveMaxPool1d AvgPool1d BCELoss BCEWithLogitsLoss BatchNorm1d
        Conv1d Conv2d CrossEntropyLoss Dropout Embedding Flatten GELU GRU GRUCell Identity
        KLDivLoss L1Loss LSTM LSTMCell LayerNorm LeakyReLU Linear LogSoftmax MSELoss MaxPool1d
        MaxPool2d Module ModuleDict ModuleList MultiheadAttention NLLLoss Parameter
        ParameterDict ParameterList RMSNorm RNN RNNCell ReLU Sequential SiLU Sigmoid Softmax
        Softplus Tanh Transformer TransformerDecoder TransformerDecoderLayer TransformerEncoder
        TransformerEncoderLayer ZeroPad2d""",
    "nn.Embedding": "from_pretrained",
    "nn.Module": """
        apply children cpu cuda double eval float get_submodule load_state_dict modules
        named_modules named_parameters parameters register_buffer register_forward_hook
        register_forward_pre_hook state_dict to train zero_grad""",
    "nn.Transformer": "generate_square_subsequent_mask",
    "nn.functional": """
        avg_pool1d batch_norm binary_cross_entropy binary_cross_entropy_with_logits conv1d
        conv2d cosine_similarity cross_entropy dropout embedding gelu glu kl_div l1_loss
        layer_norm leaky_relu linear log_softmax logsigmoid max_pool1d max_pool2d mse_loss
        nll_loss normalize one_hot pad relu rms_norm scaled_dot_product_attention sigmoid silu
        softmax softplus tanh""",
    "nn.init": """
        constant_ kaiming_normal_ kaiming_uniform_ normal_ ones_ orthogonal_ trunc_normal_
        uniform_ xavier_normal_ xavier_uniform_ zeros_""",
    "nn.utils": "clip_grad_norm_ clip_grad_value_",
    "nn.utils.rnn": """
        PackedSequence pack_padded_sequence pack_sequence pad_packed_sequence pad_sequence""",
    "optim": "Adadelta Adagrad Adam AdamW Optimizer RMSprop SGD",
    "optim.lr_scheduler": "CosineAnnealingLR ExponentialLR LambdaLR ReduceLROnPlateau StepLR",
    "utils.data": """
        DataLoader Dataset IterableDataset RandomSampler SubsetRandomSampler TensorDataset
        WeightedRandomSampler random_split""",
}

NAMES = [f"{holder}.{name}".lstrip(".") for holder in _NAMES for name in _NAMES[holder].split()]


def resolve(library, name):
    return functools.reduce(getattr, name.split("."), library)
