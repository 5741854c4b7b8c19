"""The experts backend against transformers' own, on a published model.

usage: PYTHONPATH=build/python pytest test/peers/test_transformers.py
"""

import sennit.transformers as backend
import torch
import transformers
from transformers import AutoModelForCausalLM


def test_published_model_generates_same_tokens():
    name = "ibm-granite/granite-3.1-1b-a400m-instruct"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    prompt = tokenizer("A mixture of experts is", return_tensors="pt")
    options = dict(max_new_tokens=32, do_sample=False)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    expected = model.generate(**prompt, **options)
    assert expected.shape[1] > 30
    assert torch.equal(backend.use(model).generate(**prompt, **options), expected)
    model = backend.from_pretrained(name, dtype=torch.float32)
    assert torch.equal(model.generate(**prompt, **options), expected)
