import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntFunction;

/** Virtual threads, whose parked frames must outlive collections and the invalidation of their code. */
public class Main {
    static class Shape {
        int sides() {
            return 3;
        }
    }

    static class Square extends Shape {
        @Override
        int sides() {
            return 4;
        }
    }

    static volatile Shape shape = new Shape();
    static volatile String garbage;

    static long sum(int threads, IntFunction<Callable<Integer>> task, Callable<?> meanwhile) throws Exception {
        List<Future<Integer>> results = new ArrayList<>();
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < threads; i++) results.add(executor.submit(task.apply(i)));
            meanwhile.call();
        }
        long sum = 0;
        for (Future<Integer> result : results) sum += result.get();
        return sum;
    }

    static int holdAtDepth(int depth, CountDownLatch arrived, CountDownLatch gate) throws InterruptedException {
        int[] kept = {depth, depth * 2};
        String text = "d" + depth;
        arrived.countDown();
        if (depth == 0) gate.await();
        return (depth > 0 ? holdAtDepth(depth - 1, arrived, gate) : 0) + kept[1] + text.length();
    }

    static int sidesAround(CountDownLatch arrived, CountDownLatch gate) throws InterruptedException {
        int before = shape.sides();
        arrived.countDown();
        gate.await();
        return before * 10 + shape.sides();
    }

    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    static int length(String text) {
        try {
            return text.length();
        } catch (NullPointerException e) {
            return -1;
        }
    }

    public static void main(String[] arguments) throws Exception {
        CountDownLatch deep = new CountDownLatch(2000 * 21), collected = new CountDownLatch(1);
        System.out.println("frames after collections: " + sum(2000, i -> () -> holdAtDepth(20, deep, collected), () -> {
            deep.await();
            for (int i = 0; i < 100_000; i++) garbage = "garbage " + new int[200].length + i;
            System.gc();
            collected.countDown();
            return null;
        }));

        CountDownLatch open = new CountDownLatch(0), parked = new CountDownLatch(50), loaded = new CountDownLatch(1);
        for (int i = 0; i < 300_000; i++) sidesAround(open, open);
        System.out.println("a subclass that came while they were parked: " + sum(50, i -> () -> sidesAround(parked, loaded), () -> {
            parked.await();
            Thread.sleep(20);
            shape = (Shape) Class.forName("Main$Square").getDeclaredConstructor().newInstance();
            System.gc();
            loaded.countDown();
            return null;
        }));

        System.out.println("times that a thread was not itself: " + sum(20, i -> () -> {
            Thread self = Thread.currentThread();
            ThreadLocal<Integer> own = ThreadLocal.withInitial(() -> i);
            int wrong = 0;
            for (int turn = 0; turn < 5000; turn++) {
                Thread.yield();
                wrong += Thread.currentThread() == self && own.get() == i && length(turn % 900 == 899 ? null : "") < 1 ? 0 : 1;
            }
            return wrong;
        }, () -> null));

        SynchronousQueue<Integer> queue = new SynchronousQueue<>();
        System.out.println("messages: " + sum(40, i -> () -> {
            int received = 0;
            for (int turn = 0; turn < 500; turn++) {
                if (i % 2 == 0) queue.put(turn);
                else received += queue.take();
            }
            return received;
        }, () -> null));

        int[] guarded = {0};
        sum(50, i -> () -> {
            for (int turn = 0; turn < 100; turn++) {
                synchronized (guarded) {
                    int seen = guarded[0];
                    Thread.yield();
                    guarded[0] = seen + 1;
                }
            }
            return 0;
        }, () -> null);
        System.out.println("counted under a monitor: " + guarded[0]);

        if (Runtime.version().feature() >= 24) {
            // More wait than there can be carriers.
            AtomicInteger waiting = new AtomicInteger();
            System.out.println("woken from wait: " + sum(600, i -> () -> {
                synchronized (guarded) {
                    waiting.incrementAndGet();
                    while (guarded[0] != 0) guarded.wait(i % 2 * 5);
                }
                return 1;
            }, () -> {
                while (waiting.get() < 600) Thread.sleep(1);
                synchronized (guarded) {
                    guarded[0] = 0;
                    guarded.notifyAll();
                }
                return null;
            }));
        }

        try {
            sum(3, i -> () -> descend(0), () -> null);
        } catch (ExecutionException e) {
            System.out.println("endless recursion: " + e.getCause().getClass());
        }

        Thread sleeper = Thread.ofVirtual().start(() -> {
            while (!Thread.interrupted()) LockSupport.park();
            System.out.println("interrupted while parked");
        });
        while (sleeper.getState() != Thread.State.WAITING) Thread.sleep(1);
        for (StackTraceElement frame : sleeper.getStackTrace()) {
            if (frame.getClassName().equals("Main")) System.out.println("parked at line " + frame.getLineNumber());
        }
        sleeper.interrupt();
        System.out.println("joined: " + sleeper.join(Duration.ofMinutes(1)));
    }
}
