"""Keratin on an ONNX file."""

from compare.contest import Problem, is_cache
from compare.library import Size, load, view_array
from compare.with_keratin import Keratin


class Imported(Keratin):
    @classmethod
    def new_trial(cls, problem: Problem) -> int:
        assert problem.onnx
        library, file = load(problem.library), problem.onnx
        sizes = [Size(name.encode(), n, file.maxima.get(name, 0)) for name, n in file.sizes.items()]
        listed, is_decoder = (Size * len(sizes))(*sizes), any(map(is_cache, file.inputs))
        trial: int = library.trial_import(bytes(file.path), listed, len(sizes), is_decoder)
        for index, name in enumerate(sorted(file.inputs, key=is_cache)):
            x = file.inputs[name]
            # A cache has room for more rows than are filled.
            view_array(library, library.trial_input(trial, index))[tuple(map(slice, x.shape))] = x
        return trial
