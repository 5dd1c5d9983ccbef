import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/** Locks that one thread has had to itself, and that another then wants. Each part has a class of its own. */
public class Main {
    static class Counter {
        int count;

        synchronized void add(int depth) {
            if (depth > 0) add(depth - 1);
            else count++;
        }
    }

    interface Task {
        void run() throws Exception;
    }

    static Thread start(Task task) {
        Thread thread = new Thread(() -> {
            try {
                task.run();
            } catch (Exception e) {
                e.printStackTrace(System.out);
            }
        });
        thread.start();
        return thread;
    }

    static boolean isExcluded(Counter counter, int depth) throws Exception {
        synchronized (counter) {
            if (depth > 0) return isExcluded(counter, depth - 1) && Thread.holdsLock(counter) && counter.count == 0;
            Thread rival = start(() -> counter.add(0));
            while (rival.getState() != Thread.State.BLOCKED) Thread.yield();
            return counter.count == 0;
        }
    }

    /** Every object is biased to the producer, which goes on locking it while the consumer does. */
    static long handOver(Supplier<Counter> maker, int objects) throws Exception {
        List<Counter> all = new ArrayList<>();
        for (int i = 0; i < objects; i++) {
            all.add(maker.get());
            all.get(i).add(0);
        }
        BlockingQueue<Counter> queue = new ArrayBlockingQueue<>(4);
        Thread consumer = start(() -> {
            for (int i = 0; i < objects; i++) {
                Counter counter = queue.take();
                for (int j = 0; j < 20; j++) counter.add(j % 10);
            }
        });
        for (Counter counter : all) {
            queue.put(counter);
            for (int j = 0; j < 60; j++) counter.add(j % 6);
        }
        consumer.join();
        return all.stream().mapToLong(counter -> counter.count).sum();
    }

    public static void main(String[] arguments) throws Exception {
        for (int depth = 0; depth < 11; depth++) {
            Counter counter = new Counter() {};
            counter.add(0);
            counter.count = 0;
            System.out.println("excludes at depth " + depth + ": " + isExcluded(counter, depth));
        }

        Counter idle = new Counter() {};
        idle.add(0);
        System.out.println("a bias is no hold: " + Thread.holdsLock(idle));
        try {
            idle.notify();
        } catch (IllegalMonitorStateException e) {
            System.out.println("nor does it allow notify");
        }
        synchronized (idle) {
            idle.wait(1);
            System.out.println("held after wait: " + Thread.holdsLock(idle));
        }

        Counter orphan = new Counter() {};
        start(() -> orphan.add(3)).join();
        orphan.add(3);
        System.out.println("after its first thread has ended: " + orphan.count);

        // These revoke often enough to take the producer through all its epochs, while it holds a lock of an earlier one.
        List<Supplier<Counter>> makers = List.of(
                () -> new Counter() {}, () -> new Counter() {}, () -> new Counter() {}, () -> new Counter() {},
                () -> new Counter() {}, () -> new Counter() {});
        Counter held = new Counter() {};
        synchronized (held) {
            for (Supplier<Counter> maker : makers) {
                System.out.println("handed over: " + handOver(maker, 1500) + ", still held: " + Thread.holdsLock(held));
            }
        }
        start(() -> held.add(0)).join();
        System.out.println("released in a later epoch: " + held.count);

        Counter[] hashed = new Counter[3000];
        for (int i = 0; i < hashed.length; i++) hashed[i] = new Counter() {};
        int[] hashes = new int[hashed.length];
        AtomicInteger turn = new AtomicInteger();
        CountDownLatch begun = new CountDownLatch(1);
        Thread locker = start(() -> {
            for (int i; (i = turn.get()) < hashed.length; begun.countDown()) hashed[i].add(2);
        });
        begun.await();
        for (int i = 0; i < hashed.length; i = turn.incrementAndGet()) {
            for (int spin = 0; spin < 50; spin++) Thread.onSpinWait();
            hashes[i] = hashed[i].hashCode();
        }
        locker.join();
        System.gc();
        int changed = 0;
        for (int i = 0; i < hashed.length; i++) changed += hashes[i] == hashed[i].hashCode() ? 0 : 1;
        System.out.println("hashes that locking lost: " + changed);
    }
}
