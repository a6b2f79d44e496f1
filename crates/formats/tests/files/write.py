"""Write the same small matrices with NumPy, SciPy and hdf5storage, for the readers to be checked against."""

import h5py
import hdf5storage
import numpy as np
import scipy.io
import scipy.sparse

real = np.array([[1, 0, 3], [0, 5, 6]], dtype=float)
both = real + 1j * np.array([[-2, 0, 0], [0, 4, 1]])

kinds = ["<f2", ">f4", ">f8", "i1", ">i2", "<i4", "<i8", "u1", "<u2", ">u4", "<u8"]
arrays = {kind.strip("<>"): real.astype(kind) for kind in kinds}
np.savez_compressed("types.npz", **arrays, fortran=np.asfortranarray(real), c8=both.astype(">c8"), c16=both)

dense = {
    "double": real,
    "single": real.astype("f4"),
    "short": real.astype("i2"),
    "both": both,
    "word": "text",
}
sparse = {"sparse": scipy.sparse.csc_array(real), "sparse_both": scipy.sparse.csc_array(both)}
scipy.io.savemat("v5.mat", dense | sparse)
scipy.io.savemat("v7.mat", dense | sparse, do_compression=True)
hdf5storage.savemat("v73.mat", dense, store_python_metadata=False, truncate_existing=True)
with h5py.File("v73.mat", "a") as file:
    for name, matrix in sparse.items():
        group = file.create_group(name)
        group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(matrix.shape[0]))
        is_complex = np.iscomplexobj(matrix.data)
        group["data"] = matrix.data.view([("real", "f8"), ("imag", "f8")]) if is_complex else matrix.data
        group["ir"], group["jc"] = matrix.indices.astype("u8"), matrix.indptr.astype("u8")
