"""What the files of `transformers` call the settings and the weights of GPT-2 and BERT."""

from typing import NamedTuple


class Names(NamedTuple):
    """One architecture's tables. Names that are not npseq's own are those of a checkpoint."""

    model_type: str
    settings: dict[str, tuple[str, object]]  # our argument: their key, and its default
    fixed: dict[str, object]  # keys that npseq supports at this value only
    prefix: str  # before the network's weights, in a checkpoint that has a task's head too
    weights: dict[str, str]  # our name's start: theirs. {n} is a layer; several are stacked
    transposed: str  # a pattern for the matrices that are stored as (in, out)
    beside: str  # a pattern for what is not of the network: constants, and the heads of tasks


GPT2 = Names(
    model_type="gpt2",
    settings={
        "vocabulary_size": ("vocab_size", 50257),
        "width": ("n_embd", 768),
        "heads": ("n_head", 12),
        "layers": ("n_layer", 12),
        "positions": ("n_positions", 1024),
        "dropout": ("resid_pdrop", 0.1),
        "attention_dropout": ("attn_pdrop", 0.1),
        "embedding_dropout": ("embd_pdrop", 0.1),
        "feedforward_size": ("n_inner", None),
        "activation": ("activation_function", "gelu_new"),
        "eps": ("layer_norm_epsilon", 1e-5),
        "begin": ("bos_token_id", 50256),
        "end": ("eos_token_id", 50256),
    },
    fixed={
        "scale_attn_weights": True,
        "scale_attn_by_inverse_layer_idx": False,
        "tie_word_embeddings": True,
    },
    prefix="transformer.",
    weights={
        "embedding.": "wte.",
        "position_embedding.": "wpe.",
        "stack.layers.{n}.norm1.": "h.{n}.ln_1.",
        "stack.layers.{n}.self_attn.in_proj_": "h.{n}.attn.c_attn.",
        "stack.layers.{n}.self_attn.out_proj.": "h.{n}.attn.c_proj.",
        "stack.layers.{n}.norm2.": "h.{n}.ln_2.",
        "stack.layers.{n}.linear1.": "h.{n}.mlp.c_fc.",
        "stack.layers.{n}.linear2.": "h.{n}.mlp.c_proj.",
        "stack.norm.": "ln_f.",
        "output.": "lm_head.",  # tied, so most files leave it out
    },
    transposed=r".*\.c_(attn|proj|fc)\.weight",
    beside=r"h\.\d+\.attn\.(masked_)?bias|(score|classifier|qa_outputs|multiple_choice_head)\..*",
)

BERT = Names(
    model_type="bert",
    settings={
        "vocabulary_size": ("vocab_size", 30522),
        "width": ("hidden_size", 768),
        "heads": ("num_attention_heads", 12),
        "layers": ("num_hidden_layers", 12),
        "positions": ("max_position_embeddings", 512),
        "dropout": ("hidden_dropout_prob", 0.1),
        "attention_dropout": ("attention_probs_dropout_prob", 0.1),
        "feedforward_size": ("intermediate_size", 3072),
        "activation": ("hidden_act", "gelu"),
        "eps": ("layer_norm_eps", 1e-12),
        "token_types": ("type_vocab_size", 2),
        "pad": ("pad_token_id", 0),
    },
    fixed={"is_decoder": False},
    prefix="bert.",
    weights={
        "embedding.": "embeddings.word_embeddings.",
        "type_embedding.": "embeddings.token_type_embeddings.",
        "position_embedding.": "embeddings.position_embeddings.",
        "norm.": "embeddings.LayerNorm.",
        "stack.layers.{n}.self_attn.in_proj_": "encoder.layer.{n}.attention.self.query. "
        "encoder.layer.{n}.attention.self.key. encoder.layer.{n}.attention.self.value.",
        "stack.layers.{n}.self_attn.out_proj.": "encoder.layer.{n}.attention.output.dense.",
        "stack.layers.{n}.norm1.": "encoder.layer.{n}.attention.output.LayerNorm.",
        "stack.layers.{n}.linear1.": "encoder.layer.{n}.intermediate.dense.",
        "stack.layers.{n}.linear2.": "encoder.layer.{n}.output.dense.",
        "stack.layers.{n}.norm2.": "encoder.layer.{n}.output.LayerNorm.",
    },
    transposed="",
    beside=r"embeddings\.(position|token_type)_ids|(pooler|cls|classifier|qa_outputs)\..*",
)

ACTIVATIONS = {
    "gelu": "gelu",
    "gelu_python": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
}

# As `Names.fixed`, for both architectures.
FIXED = {
    "add_cross_attention": False,
    "is_encoder_decoder": False,
    "position_embedding_type": "absolute",
    "pruned_heads": {},
}

# Keys that say nothing of what the network computes. Any other key is refused.
_ABOUT_THE_FILE = """architectures model_type transformers_version dtype torch_dtype name_or_path
    tokenizer_class finetuning_task initializer_range n_ctx n_special directionality"""
_HOW_TO_RUN = """use_cache gradient_checkpointing chunk_size_feed_forward reorder_and_upcast_attn
    attn_implementation output_attentions output_hidden_states output_past return_dict torchscript
    use_bfloat16 tf_legacy_loss xla_device is_decoder tie_encoder_decoder"""
_HEADS_OF_TASKS = """id2label label2id num_labels problem_type classifier_dropout
    tie_word_embeddings predict_special_tokens summary_type summary_use_proj summary_activation
    summary_proj_to_labels summary_first_dropout pooler_fc_size pooler_num_attention_heads
    pooler_num_fc_layers pooler_size_per_head pooler_type sentence_transformers
    sbert_ce_default_activation_function"""
_DECODERS_ARGUMENTS = """task_specific_params prefix bos_token_id eos_token_id eos_token_ids
    pad_token_id sep_token_id decoder_start_token_id max_length min_length do_sample early_stopping
    num_beams num_beam_groups diversity_penalty temperature top_k top_p typical_p length_penalty
    repetition_penalty no_repeat_ngram_size encoder_no_repeat_ngram_size num_return_sequences
    output_scores return_dict_in_generate remove_invalid_values"""
BESIDE = set(f"{_ABOUT_THE_FILE} {_HOW_TO_RUN} {_HEADS_OF_TASKS} {_DECODERS_ARGUMENTS}".split())
