project('examples', 'c')

foreach name : ['sampler', 'copied_stack']
  executable(name, name + '.c', dependencies: [dependency('unwind-c'), dependency('threads')])
endforeach
