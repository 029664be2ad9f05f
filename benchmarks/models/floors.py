"""The least test NDCG@10 on the ML-100K split: 95% of what a reference implementation reaches."""

FLOORS = {
    "mostpop": 0.097,
    "userknn": 0.204,
    "itemknn": 0.201,
    "wmf": 0.233,
    "ease": 0.229,
    "bpr": 0.202,
    "neumf": 0.204,
    "lightgcn": 0.207,
    "multidae": 0.198,
    "multivae": 0.208,
    "recvae": 0.225,
}
