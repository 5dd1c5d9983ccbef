import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** Reads a whole HPROF file, and prints what it says of Hoard's objects, or else whether its roots lead to a text. */
public class DumpReader {
    record Field(String name, int type) {}

    record Type(long superclass, List<Field> fields, Map<String, Long> statics) {}

    record Instance(long type, ByteBuffer values) {}

    static final int[] SIZES = {0, 0, 8, 0, 1, 2, 4, 8, 1, 2, 4, 8};
    static final Map<Integer, Integer> ROOT_SIZES = Map.of(0xff, 8, 1, 16, 2, 16, 4, 12, 5, 8, 6, 12, 7, 8, 8, 16);

    static final Map<Long, String> TEXTS = new HashMap<>();
    static final Map<String, Long> CLASSES = new HashMap<>();
    static final Map<Long, Type> TYPES = new HashMap<>();
    static final Map<Long, Instance> INSTANCES = new HashMap<>();
    static final Map<Long, ByteBuffer> ARRAYS = new HashMap<>();
    static final List<Long> FRAME_ROOTS = new ArrayList<>();
    static final List<Long> ROOTS = new ArrayList<>();
    static final Map<Long, ByteBuffer> REFERENCE_ARRAYS = new HashMap<>();

    static ByteBuffer take(ByteBuffer in, int size) {
        return in.position(in.position() + size).slice(in.position() - size, size);
    }

    static long value(ByteBuffer in, int type) {
        return switch (SIZES[type]) {
            case 1 -> in.get();
            case 2 -> in.getShort();
            case 4 -> in.getInt();
            default -> in.getLong();
        };
    }

    static void readEntry(ByteBuffer in) {
        int tag = in.get() & 0xff;
        switch (tag) {
            case 3 -> FRAME_ROOTS.add(take(in, 16).getLong());
            case 0x20 -> {
                ByteBuffer head = take(in, 66);
                Type type = new Type(head.getLong(12), new ArrayList<>(), new HashMap<>());
                for (int n = in.getShort(); n > 0; n--) type.statics.put(TEXTS.get(in.getLong()), value(in, in.get()));
                for (int n = in.getShort(); n > 0; n--) type.fields.add(new Field(TEXTS.get(in.getLong()), in.get()));
                TYPES.put(head.getLong(0), type);
            }
            case 0x21 -> INSTANCES.put(take(in, 12).getLong(), new Instance(in.getLong(), take(in, in.getInt())));
            case 0x22 -> REFERENCE_ARRAYS.put(take(in, 12).getLong(), take(in, 8 + 8 * in.getInt()));
            case 0x23 -> ARRAYS.put(take(in, 12).getLong(), take(in, in.getInt() * SIZES[in.get()]));
            default -> ROOTS.add(take(in, ROOT_SIZES.get(tag)).getLong());
        }
    }

    static Map<String, Long> fields(long id) {
        Map<String, Long> values = new TreeMap<>();
        ByteBuffer in = INSTANCES.get(id).values.duplicate();
        for (Type type = TYPES.get(INSTANCES.get(id).type); type != null; type = TYPES.get(type.superclass)) {
            for (Field field : type.fields) values.put(field.name, value(in, field.type));
        }
        return values;
    }

    /** Every value counts as an identifier, which can only add paths that lead nowhere. */
    static boolean isReachable(String text) {
        Set<Long> seen = new HashSet<>();
        List<Long> pending = new ArrayList<>(ROOTS);
        pending.addAll(FRAME_ROOTS);
        while (!pending.isEmpty()) {
            long id = pending.remove(pending.size() - 1);
            if (!seen.add(id)) continue;
            if (TYPES.containsKey(id)) pending.addAll(TYPES.get(id).statics.values());
            if (INSTANCES.containsKey(id)) pending.addAll(fields(id).values());
            for (ByteBuffer in = REFERENCE_ARRAYS.get(id); in != null && in.hasRemaining(); ) pending.add(in.getLong());
            if (ByteBuffer.wrap(text.getBytes()).equals(ARRAYS.get(id))) return true;
        }
        return false;
    }

    public static void main(String[] arguments) throws Exception {
        ByteBuffer file = ByteBuffer.wrap(Files.readAllBytes(Path.of(arguments[0])));
        System.out.println(StandardCharsets.UTF_8.decode(take(file, 31).limit(18)));
        while (file.hasRemaining()) {
            int tag = take(file, 5).get();
            ByteBuffer in = take(file, file.getInt());
            if (tag == 1) TEXTS.put(in.getLong(), StandardCharsets.UTF_8.decode(in).toString());
            if (tag == 2) CLASSES.put(TEXTS.get(in.getLong(16)), in.getLong(4));
            while (tag == 0x1c && in.hasRemaining()) readEntry(in);
        }
        if (arguments.length > 1) {
            System.out.println("is reachable: " + isReachable(arguments[1]));
            return;
        }
        ByteBuffer large = ARRAYS.get(TYPES.get(CLASSES.get("Hoard")).statics.get("large"));
        System.out.println("large: " + large.limit() / 4 + " ints, the last " + large.getInt(large.limit() - 4));

        long linkClass = CLASSES.get("Hoard$Link");
        long head = FRAME_ROOTS.stream()
                .filter(id -> INSTANCES.containsKey(id) && INSTANCES.get(id).type == linkClass)
                .findFirst()
                .orElseThrow();
        long length = 0, last = head;
        for (long link = head; link != 0; link = fields(link).get("next"), length++) last = link;
        System.out.println("the chain is whole: " + (length == fields(head).get("number") + 1) + ", and ends in " + fields(last));
    }
}
