"""The cost model: every figure by which one way of computing a result is preferred to another.

Times are nanoseconds on one core. They are constants, and never read from a clock, so that a fit gives the same
bits on every run. Code reads them as `costs.NAME`, which lets a benchmark change one.

Each heading names the benchmark that gives the figures under it.
"""

# --- Kernel values: python -m benchmarks.costs values

# A float32 value in the tile loops, apart from its features.
VALUE = 0.4
# What a value adds for each dense feature.
FEATURE = 0.025
# For sparse rows: each entry of a common feature, each entry of a rare one, and each match between rare entries.
COMMON_ENTRY, RARE_ENTRY, RARE_MATCH = 0.05, 0.02, 0.5
# Factors on the features' time: for a sparse panel that overfills the cache, and for the two slower kernels.
SPILL_FACTOR = 1.3
KERNEL_FACTORS = {"laplacian": 2, "chi2": 5}
# The time for a float64 value, over that for a float32 one.
FLOAT64_FACTOR = 2.3
# Packing a column into a panel takes as long as its values with this many rows.
PACKING_ROWS = 12
# A search's products are small, so with rare features they take this many times longer for each value.
SMALL_PRODUCT_FACTOR = 2.5
# A value from the caller's function. It is scikit-learn's `rbf_kernel` in the benchmark.
CALLABLE_VALUE = 20.0

# --- Values in memory: python -m benchmarks.costs memory

# Reading a value from a matrix into a block, and from a cached kernel row into a product.
GATHERED_VALUE, CACHED_PRODUCT = 2.0, 0.5
# Writing a value to fresh memory and all later reads of it: in a whole matrix, and in the cache.
RESIDENT_VALUE, CACHED_VALUE = 8.0, 12.0

# --- Products that need no kernel values: python -m benchmarks.costs products

# These are in kernel values. Through w, for each row or column.
LINEAR_ROW = 20
# Through a polynomial: for each monomial and row, for each monomial and column, and for the call.
MONOMIAL_ROW, MONOMIAL_COLUMN, POLYNOMIAL_CALL = 2, 12, 200_000

# --- The solver: python -m benchmarks.costs solver

# A round of the working-set loop, and what it adds for each variable.
ROUND, ROUND_VARIABLE = 100e3, 5
# A pair step, and what it adds for each byte in a kernel row of the working set.
STEP, STEP_BYTE = 50, 0.12
# A Newton step, and what it adds for the square and the cube of the number of free variables.
NEWTON, NEWTON_SQUARE, NEWTON_CUBE = 150e3, 15.0, 0.035
# A class pair in a batch, however small it is.
BATCHED_PAIR = 1500
# A pass of the screen over some rows, however few they are.
SCREEN_PASS = 100e3

# --- Linear solvers: python -m benchmarks.costs linear

# A row in a product with the design matrix, and what it adds for each dense or sparse entry.
DESIGN_ROW, DENSE_ENTRY, SPARSE_ENTRY = 2.0, 0.25, 0.6
# Adding a row to a Gram matrix, for the square of its width or of its entries. A factorisation, for the width cubed.
DENSE_SQUARE, SPARSE_SQUARE, CHOLESKY = 0.016, 0.25, 0.005
# A Newton step on the primal, and what it adds for each row beside the products.
NEWTON_STEP, NEWTON_ROW = 40e3, 3.0
# A row in a pass of coordinate descent, and each of its entries in a product with several problems side by side.
COORDINATE_ROW, LANES_ENTRY = 30.0, 2.0

# --- How many values a solve computes: python -m benchmarks.efficiency

# At least this many for each row, or this share of the matrix. Batches compute the last share of it, in float64.
ROW_VALUES, MATRIX_SHARE, BATCHED_MATRIX_SHARE = 1100, 1 / 4, 0.55

# --- A cluster: python -m benchmarks.cluster

# A round, with its two trips to the workers over a quick network.
CLUSTER_ROUND = 4e6

# --- A CUDA device: python -m benchmarks.gpu --costs

# A product's launches and waits, and the host's work on each of its rows.
CUDA_CALL, CUDA_ROW = 400e3, 20.0
# A value in a product, and what it adds for each feature: in a matrix product, and as a direct difference.
CUDA_VALUE, CUDA_FEATURE, CUDA_DIRECT_FEATURE = 0.018, 3e-5, 1e-3
# A value in a block, most of whose time goes on sending it to the host.
CUDA_BLOCK_VALUE = 0.2
# With more active variables, the host's passes over them take longer than the device's products.
MAX_ACTIVE = 1 << 16

# --- Where a short cut starts to pay: python -m benchmarks.short_cuts --vary NAME

# Dense rows with a smaller share of non-zeros, and at least this many features, go through the sparse loop.
SPARSE_DENSITY, SPARSE_FEATURES = 0.25, 16
# A sparse feature that more than this share of the rows have is common. So are all, if that costs less than this.
COMMON_SHARE, ALL_COMMON_LOSS = 1 / 8, 0.2
# A distance is expanded from this many features: in float32, in float64, and in float64 for prediction, which
# needs fewer of its bits than a strict solve does. With fewer, the time saved is not worth the accuracy lost.
EXPAND_FLOAT32, EXPAND_FLOAT64, EXPAND_PREDICTION = 16, 40, 6
# Half of a square block is copied from its mirror image if a value takes this long, and the block this long.
MIRRORED_VALUE, MIRRORED_BLOCK = 1.8, 300e3
# A product uses symmetry if that saves this much.
SYMMETRY_SAVING = 1e6
# A block with fewer rows than this, and more columns, is divided among threads by columns.
FEW_BLOCK_ROWS = 192
# Kernel rows are cached if a value takes longer than the first figure plus one for each so many rows, since a
# large cache is all fresh memory. Past the last figure they always are.
CACHE_FROM, CACHE_ROWS, CACHE_ALWAYS = 2.5, 8000, 6.0
# With the linear kernel, only if the problem also has fewer rows than this for each nanosecond of a value.
LINEAR_CACHE_ROWS = 200
# Functions on the same rows keep the matrix if what each value takes beyond this adds up to the cost of keeping it.
SHARED_VALUE = 1.0
# Linear rows with this many features, and no fewer features than rows, get their Gram matrix from BLAS.
GRAM_FEATURES = 256
# A polynomial is multiplied out from this many rows, up to this degree.
POLYNOMIAL_ROWS, POLYNOMIAL_DEGREE = 256, 8
# Up to this many rows, the caller's function is called once for all pairs.
CALLABLE_ROWS = 2048
# A problem of up to this many variables is one working set, in float64, and is not searched for duplicates.
SMALL_PROBLEM = 320
# Below this tolerance, a float32 solve would spend its gain on checks.
FLOAT32_TOL = 1e-5
# The size of a working set: in the first round, at the least after that, and at the most.
FIRST_WORKING_SET, MIN_WORKING_SET, MAX_WORKING_SET = 256, 128, 2560
# A working set is left once it has cut the gap to this share. Beyond that the variables outside it matter more.
WORKING_SET_GAIN = 0.2
# Variables are shrunk when more than this share of the active ones can be.
SHRINK_SHARE = 0.15
# From this many rows, only this share of them is active at a time.
LARGE_PROBLEM, ACTIVE_SHARE = 12_000, 1 / 5
# A pilot gives a start from this many rows, if a value takes no longer than this. With slower values, the support
# vectors that it misplaces cost more than the rounds that it saves.
PILOT_ROWS, PILOT_VALUE = 4000, 1.5
# It solves one row in this many, and is followed if this share of its support vectors are at their bound.
PILOT_STRIDE, PILOT_BOUND_SHARE = 12, 0.6
# Under the linear kernel, the primal solver gives the start from this many rows, and this many for each feature.
PRIMAL_ROWS, PRIMAL_TALLNESS = 1000, 10
# Class pairs are solved in batches up to this many rows a class. A lone pair shares no values, so its limit is lower.
BATCHED_CLASS, BATCHED_LONE_CLASS = 640, 160
# A batch is the pairs between two runs of classes. The rows in a run, at the least and at the most.
MIN_BATCH_ROWS, MAX_BATCH_ROWS = 320, 1024
# A pair that needed more steps than this, plus so many for each support vector, skips the batch at the next C.
HARD_STEPS, HARD_STEPS_A_VECTOR = 1000, 10
# A warm start is scaled to the new C if more than this share of its support vectors were at their bound.
RESCALE_BOUND_SHARE = 0.5
# Up to this many class pairs, each can afford half a millisecond of Python: for a warm start, or when time is up.
FEW_PAIRS = 300
# A row tries this many classes on average in the screen, which must then take at most this share of the time.
SCREEN_TRIES, SCREEN_SHARE = 1.5, 0.7
# Newton's method takes about so many steps, and so many products for each if it uses conjugate gradients: for a
# squared loss, and for the others.
SQUARED_STEPS, SQUARED_PRODUCTS, UNSQUARED_WORK = 8, 40, (24, 100)
# Conjugate gradients are tried if a factorisation would cost this many of their steps.
FEWEST_CG_STEPS = 30
# Coordinate descent takes about this many passes for each unit of curvature. If Newton's method would cost the second
# figure, it has at least the third, as a start.
DESCENT_PASSES, AMPLE_PASSES, STARTING_PASSES = 5, 25, 3.5
# The least work for a thread that takes one of several linear problems.
THREAD_LINEAR = 1e6
# The least work for a thread: a part of a product, a problem, all of a model's batches, a chunk of predictions.
THREAD_PART, THREAD_PROBLEM, THREAD_BATCHES, THREAD_CHUNK = 150e3, 400e3, 1e6, 3e6
