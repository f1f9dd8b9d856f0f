#compdef ferry

local -a commands machine job tile streams run watch part arch json jobs options

if ((CURRENT == 2)); then
  commands=(
    'run:run jobs in order, alone or under mpirun or srun'
    "watch:stay up, and run a job's foreach as its files become complete"
    'submit:check jobs, and submit them to Slurm'
    'check:validate jobs, compile their kernels and print their plans'
    "verify:test each step's split, halo, reduce and writes on a sample"
    "tune:search each step's tune space for its best variant"
    'devices:show which rank gets which device and cores'
    "init:print a starter job for a file's datasets"
    "show:list a file's datasets, or print or draw one"
  )
  [[ $PREFIX == -* ]] && commands=('--help:print help' '--version:print the version and the devices')
  _describe command commands
  return
fi

machine=(
  '--device=[where kernels run]:device:(auto cuda cpu)'
  '--threads=[threads for each rank]:threads: '
)
job=(
  $machine
  '*--set=[give a param a value]:NAME=VALUE: '
  '--memory=[buffer memory for each rank]:size, such as 2GiB: '
  '(-q --quiet -v --verbose)'{-q,--quiet}'[print only warnings and errors]'
  '(-q --quiet -v --verbose)'{-v,--verbose}'[print more]'
)
tile=('*--tile=[tile lengths]:DIM=N,...: ')
streams=(
  '--streams=[tiles under way on each rank]:streams: '
  '--scratch=[a folder that all ranks share]:folder:_files -/'
  '--decode=[where LZ4 chunks are decoded]:place:(host device)'
)
run=(
  $job $tile $streams
  '--overwrite[replace existing outputs]'
  "--update[replace only outputs that are not this job's result]"
  '--report=[write tiles and times for each rank]:file:_files -g "*.json"'
  '--trace=[write a trace for Perfetto]:file:_files -g "*.json"'
)
watch=(
  '--settle=[how long the files of a scan must stay unchanged]:seconds: '
  '--ready=[a marker file to wait for instead]:marker: '
  '--idle=[end when nothing has arrived for so long]:seconds: '
)
part=('--part=[take a share of a foreach]:I/N: ')
arch=('--arch=[the GPU to compile for]:architecture:(sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_120)')
json=('--json[print JSON]')
jobs=('*:job:_files -g "*.(yaml|yml)"')

case $words[2] in
  run) options=($run $jobs $part) ;;
  watch) options=($run $jobs $part $watch) ;;
  submit) options=(
    $run $jobs $arch $watch
    '--watch[submit ferry watch]'
    '--array=[share a foreach among the tasks of a job array]:tasks: '
    '(--wait)--dry-run[print the batch script, and submit nothing]'
    '(--dry-run)--wait[wait for the job, and end with its status]'
  ) ;;
  check) options=($job $jobs $tile $streams $arch $json '--ranks=[plan for this many ranks]:ranks: ') ;;
  verify) options=($job $jobs) ;;
  tune) options=(
    $job $jobs $tile $json
    '--strategy=[how to search]:strategy:(brute_force random_sample minimize basinhopping diff_evo genetic_algorithm pso firefly_algorithm simulated_annealing bayes_opt)'
    '--budget=[the most variants to try]:variants: '
    '--time-limit=[the longest time to search]:seconds: '
    '--timeout=[the longest time for one variant]:seconds: '
    '--repeats=[how often to measure each variant]:repeats: '
    "--seed=[the seed of the strategy's random choices]:seed: "
    "--tolerance=[how far a result may be from the default variant's]:tolerance: "
    '--objective=[what to minimise]:objective:(time energy)'
    '--output=[the results file]:file:_files -g "*.json"'
  ) ;;
  devices) options=($machine $json '--libraries[show where the driver and its libraries are]') ;;
  init) options=(':file:_files') ;;
  show) options=(
    '*--at=[indices along some dims]:DIM=N'
    '--output=[draw a plane, or plot a line]:picture:_files -g "*.png"'
    '--overwrite[replace a file that is not an earlier picture]'
    '--memory=[buffer memory]:size'
    ':file:_files' '::dataset') ;;
  *) return 1 ;;
esac

shift words
((CURRENT--))
_arguments $options '(- *)'{-h,--help}'[print help]'
