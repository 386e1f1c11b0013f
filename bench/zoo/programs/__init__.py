"""Small training programs as people write them, with random weights and data. None knows of samebits.

A program is a function in the module of its family. It imports the libraries that it needs itself.
"""

# Those that take longest to start come first, so that a comparison does not end waiting for one.
FAMILIES = {
    "compiled": ("llama_compiled", "unet_compiled", "flex_attention", "graphsage_compiled"),
    "detection": ("mask2former", "deformable_detr", "mask_rcnn", "segformer"),
    "language": ("llama", "qwen3_lora", "mixtral", "bert", "whisper", "wav2vec2_ctc", "lstm"),
    "images": ("resnet", "resnet_tuned", "convnext", "vit", "swin", "unet", "dcgan"),
    "graphs": ("e3nn", "gcn_sparse", "gin", "pna", "dgcnn"),
    "recommenders": ("dlrm", "dlrm_sparse"),
    "triton_grid": ("triton_kernel",),
    "cupy_splat": ("cupy_kernel",),
}
PROGRAMS = {name: family for family, names in FAMILIES.items() for name in names}
# These add with atomics in kernels of their own, which only `samebits run` can reach.
OWN_KERNELS = ("triton_kernel", "cupy_kernel")
