#!/usr/bin/env bash
# For a Slurm without PMIx: sbatch slurm/mpirun.sh job.yaml [ferry's options]
# Options on sbatch's command line override those below. Keep as many tasks on a node as it has GPUs.
# Two minutes before the time limit ferry saves its work and ends with 75. Submit the same line again to resume.
#SBATCH --job-name=ferry
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@120
set -euo pipefail

# Load your site's modules here: the CUDA Toolkit, and the MPI and HDF5 that ferry was built with.

# B: sends the signal to this process. By then that is mpirun, which passes it on to the ranks.
exec mpirun -n "$((SLURM_JOB_NUM_NODES * SLURM_NTASKS_PER_NODE))" --bind-to none "${FERRY:-ferry}" run "$@"
