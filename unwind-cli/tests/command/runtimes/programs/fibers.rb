# An enumerator runs its block in a fiber.
squares = Enumerator.new do |out|
  loop { out << (1..300).map { |n| (n * n).to_s }.join.size }
end
squares.next until Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) > 1
