import java.lang.management.ManagementFactory;
import java.util.TreeMap;
import java.util.function.LongUnaryOperator;

// The known chain is main > outer > middle > inner > innermost. Run it without inlining of Calls.*.
public class Calls {
    static long innermost(long x) {
        for (int i = 0; i < 30; i++) x = (x ^ x >>> 31) * 0x9e3779b97f4a7c15L + i;
        return x;
    }

    static long inner(long x) {
        return innermost(x) + innermost(~x);
    }

    static long middle(long x, long a, long b, long c, long d, long e, long f, long g) {
        long[] kept = {a, b, c, d, e, f, g};
        for (long each : kept) x += inner(x + each);
        return x;
    }

    static long outer(long x) {
        for (int i = 0; i < 3000; i++) x = middle(x, i, 1, 2, 3, 4, 5, 6);
        return x;
    }

    // Interfaces, lambdas, locks, exceptions and intrinsics, each of which has stubs of its own.
    static long library(LongUnaryOperator[] operators, long x) {
        TreeMap<String, Long> map = new TreeMap<>();
        for (int i = 0; i < 300; i++) {
            synchronized (map) {
                map.merge("key " + i % 97, operators[i % 3].applyAsLong(x), Long::sum);
            }
        }
        try {
            return Long.parseLong(map.firstKey());
        } catch (NumberFormatException expected) {
            return map.keySet().toString().getBytes().length;
        }
    }

    // By the CPU's time, so that a busy machine gives as many samples as an idle one.
    static boolean isDone(long start) {
        return System.nanoTime() - start > 1_500_000_000L
            && ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() > 1_500_000_000L;
    }

    static void check(long start) {
        if (isDone(start)) System.exit(0);
    }

    static void forever(long x) {
        for (long start = System.nanoTime(); ; ) {
            x = inner(x);
            check(start);
        }
    }

    public static void main(String[] arguments) {
        if (arguments.length > 0) forever(1);
        LongUnaryOperator[] operators = {x -> x + 1, x -> x * 3, x -> (long) Math.log(x)};
        long x = 1;
        for (long start = System.nanoTime(); !isDone(start); ) {
            x += outer(x) + library(operators, x);
        }
        System.out.println(x);
    }
}
