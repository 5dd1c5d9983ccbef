import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What an HPROF file says of threads' frames and of the arrays that they hold. */
final class HeapDump {
  record FrameRoot(long object, int thread, int depth) {}

  static final int TEXT = 1, FRAME = 4, TRACE = 5, SEGMENT = 0x1c;
  static final int FRAME_ROOT = 3, CLASS = 0x20, INSTANCE = 0x21, OBJECT_ARRAY = 0x22, PRIMITIVE_ARRAY = 0x23;
  static final int[] TYPE_SIZES = {0, 0, 8, 0, 1, 2, 4, 8, 1, 2, 4, 8};
  static final Map<Integer, Integer> ROOT_SIZES = Map.of(0xff, 8, 1, 16, 2, 16, 4, 12, 5, 8, 6, 12, 7, 8, 8, 16);

  private final Map<Long, String> texts = new HashMap<>(), methodOfFrame = new HashMap<>();
  private final Map<Integer, List<String>> methodsOfThread = new HashMap<>();
  private final Map<Long, Integer> arrayLengths = new HashMap<>();
  private final List<FrameRoot> roots = new ArrayList<>();
  private final ByteBuffer in;

  HeapDump(Path file) throws IOException {
    in = ByteBuffer.wrap(Files.readAllBytes(file)).position(31);
    while (in.hasRemaining()) {
      int tag = in.get(), length = skip(4).getInt(), end = in.position() + length;
      switch (tag) {
        case TEXT -> texts.put(in.getLong(), new String(in.array(), in.position(), length - 8, StandardCharsets.UTF_8));
        case FRAME -> methodOfFrame.put(in.getLong(), texts.get(in.getLong()));
        case TRACE -> {
          List<String> methods = new ArrayList<>();
          methodsOfThread.put(skip(4).getInt(), methods);
          for (int n = in.getInt(); n > 0; n--) methods.add(methodOfFrame.get(in.getLong()));
        }
        case SEGMENT -> {
          while (in.position() < end) readEntry();
        }
        default -> {}
      }
      in.position(end);
    }
  }

  private ByteBuffer skip(int size) {
    return in.position(in.position() + size);
  }

  private void readEntry() {
    int tag = in.get() & 0xff;
    switch (tag) {
      case FRAME_ROOT -> roots.add(new FrameRoot(in.getLong(), in.getInt(), in.getInt()));
      case CLASS -> {
        for (int statics = skip(66).getShort(); statics > 0; statics--) skip(TYPE_SIZES[skip(8).get()]);
        skip(9 * in.getShort());
      }
      case INSTANCE -> skip(skip(20).getInt());
      case OBJECT_ARRAY -> skip(8 + 8 * skip(12).getInt());
      case PRIMITIVE_ARRAY -> {
        long array = in.getLong();
        int length = skip(4).getInt();
        arrayLengths.put(array, length);
        skip(length * TYPE_SIZES[in.get()]);
      }
      default -> skip(ROOT_SIZES.get(tag));
    }
  }

  long countFrames(String method) {
    return methodsOfThread.values().stream().flatMap(List::stream).filter(method::equals).count();
  }

  /** Counts the arrays of the length that are roots of a thread which is in the method. */
  long countArraysHeldBy(String method, int length) {
    return roots.stream()
        .filter(root -> arrayLengths.getOrDefault(root.object(), -1) == length)
        .filter(root -> methodsOfThread.get(root.thread()).contains(method))
        .map(FrameRoot::object)
        .distinct()
        .count();
  }
}
