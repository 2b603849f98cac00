"""Each command, as a whole process, beside the script that one would write in its place."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
from PIL import Image

import rankfill as rf

_TABLE = "import numpy as np, pandas as pd; t = pd.read_csv('full.csv')\n"
_MODEL = """
import numpy as np, pandas as pd
m = dict(np.load('ids.npz')); left, right = m['left'], m['right']
users, films = pd.Index(m['users']), pd.Index(m['films'])
"""
_PICTURE = "import numpy as np; from PIL import Image\n"
_SCRIPTS = {
    "complete holes.csv -o out.csv": """
import pandas as pd
from sklearn.impute import IterativeImputer
t = pd.read_csv('holes.csv')
IterativeImputer().set_output(transform='pandas').fit_transform(t).to_csv('out.csv')
""",
    "predict ids.rfm ratings.csv -o out.csv": _MODEL
    + """
p = pd.read_csv('ratings.csv', dtype=str)
i, j = users.get_indexer(p.u), films.get_indexer(p.f)
p.assign(x=np.einsum('ij,ij->i', left[i], right[j])).to_csv('out.csv')
""",
    "recommend ids.rfm -o out.csv": _MODEL
    + """
s = left @ right.T; s[m['rows'], m['cols']] = -np.inf
j = np.argpartition(s, -10)[:, -10:].ravel(); i = np.arange(len(j)) // 10
pd.DataFrame({'u': users[i], 'f': films[j], 'x': s[i, j]}).to_csv('out.csv')
""",
    "evaluate holes.csv --folds 3": """
import numpy as np, pandas as pd
from sklearn.impute import IterativeImputer
t = pd.read_csv('holes.csv'); folds = np.random.default_rng(0).integers(3, size=t.shape)
for k in range(3): print(((IterativeImputer().fit_transform(t.mask(folds == k)) - t) ** 2).mean())
""",
    "eigs edges.csv -k 7 --which LA -o out": """
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh
e = pd.read_csv('edges.csv'); a = csr_array((e.value, (e.i, e.j)))
for k, part in enumerate(eigsh(a, 7, which='LA', tol=1e-8)): pd.DataFrame(part).to_csv(f'{k}.csv')
""",
    "svd full.csv -k 7 -o out": _TABLE
    + """
from scipy.sparse.linalg import svds
for k, part in enumerate(svds(t.to_numpy(), 7, tol=1e-4)): pd.DataFrame(part).to_csv(f'{k}.csv')
""",
    "pca full.csv -k 7 -o out": _TABLE
    + """
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
p = PCA(7); s = p.fit_transform(t)
for k, part in enumerate([s, p.components_]): pd.DataFrame(part).to_csv(f'{k}.csv')
f = Figure(); f.add_subplot().bar(range(7), p.explained_variance_ratio_); f.savefig('0.png')
f = Figure(); f.add_subplot().scatter(*s.T[:2]); f.savefig('1.png')
""",
    "regress full.csv --target x0 -o out": _TABLE
    + """
from sklearn.linear_model import LinearRegression
y = t.pop('x0'); m = LinearRegression().fit(t, y)
for k, part in enumerate([m.coef_, m.predict(t)]): pd.DataFrame(part).to_csv(f'{k}.csv')
""",
    "compress in.png --rank 7 -o out.rfi": _PICTURE
    + """
planes = np.moveaxis(np.asarray(Image.open('in.png'), np.float32), 2, 0)
u, s, vt = np.linalg.svd(planes, full_matrices=False)
np.savez('out.npz', u[..., :7] * s[:, None, :7], vt[:, :7])
""",
    "decompress out.rfi -o out.png": _PICTURE
    + """
u, vt = np.load('out.npz').values()
Image.fromarray(np.moveaxis(u @ vt, 0, 2).round().clip(0, 255).astype(np.uint8)).save('out.png')
""",
    "inpaint small.png --mask mask.png -o out.png": _PICTURE
    + """
from skimage.restoration import inpaint_biharmonic
p, mask = (np.array(Image.open(name)) for name in ('small.png', 'mask.png'))
p = inpaint_biharmonic(p, mask > 0, channel_axis=2)
Image.fromarray((255 * p).round().astype(np.uint8)).save('out.png')
""",
}


def commands(folder, holes, full, picture, damaged, graph, with_help):
    """ratings.csv must be in the folder."""

    def python(*arguments):
        line = [sys.executable, *arguments]
        return partial(subprocess.run, line, cwd=folder, check=True, capture_output=True)

    holes.to_csv(folder / "holes.csv", index=False)
    full.to_csv(folder / "full.csv", index=False)
    Image.fromarray(picture).save(folder / "in.png")
    for name, pixels in zip(("small.png", "mask.png"), damaged, strict=True):
        Image.fromarray(pixels).save(folder / name)
    edges = graph.tocoo()
    pd.DataFrame({"i": edges.row, "j": edges.col, "value": edges.data}).to_csv(
        folder / "edges.csv", index=False
    )
    entries = rf.read(folder / "ratings.csv")
    fit = rf.complete(entries, rf.ALS(1), rank=33, max_iter=3, validation=0.1)
    fit.save(folder / "ids.rfm")
    (left, right), users, films = (
        fit.model.folded(),
        fit.row_ids.astype(str),
        fit.col_ids.astype(str),
    )
    cells = {"rows": entries.rows, "cols": entries.cols}
    np.savez(folder / "ids.npz", left=left, right=right, users=users, films=films, **cells)
    scripts = _SCRIPTS | {"--help": "import scipy.sparse.linalg"} if with_help else _SCRIPTS
    for line, script in scripts.items():
        words = line.split()
        yield f"rankfill {words[0]}", python("-m", "rankfill.cli", *words), python("-c", script)
