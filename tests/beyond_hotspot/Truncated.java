import static java.nio.file.StandardOpenOption.*;
import static support.Checks.*;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.zip.Adler32;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;

/** Touches a mapped file that has been cut short, in every way and from hot code, and again once it has grown. */
public class Truncated {
  static final int SIZE = 4096;
  static final int[] TABLE = new int[256];
  static final VarHandle INTS = MethodHandles.byteBufferViewVarHandle(int[].class, ByteOrder.nativeOrder());

  static void faults(String label, FileChannel file, Runnable access) throws Exception {
    file.write(ByteBuffer.allocate(1), SIZE - 1);
    for (int i = 0; i < 6000; i++) {
      access.run();
    }
    file.truncate(0);
    attempt(label, () -> {
      access.run();
      Thread.yield();
    });
  }

  public static void main(String[] args) throws Exception {
    try (FileChannel file = FileChannel.open(Path.of("mapped"), CREATE, READ, WRITE)) {
      ByteBuffer buffer = file.map(FileChannel.MapMode.READ_WRITE, 0, SIZE);
      faults("getInt", file, () -> garbage = buffer.getInt(0));
      faults("getDouble", file, () -> garbage = buffer.getDouble(0));
      faults("byte as an index", file, () -> garbage = TABLE[buffer.get(0) & 0xff]);
      faults("putLong", file, () -> buffer.putLong(0, 1));
      byte[] bytes = new byte[256];
      faults("bulk get", file, () -> buffer.get(0, bytes));
      faults("bulk put", file, () -> buffer.put(0, bytes));
      int[] ints = new int[SIZE / 4];
      faults("swapping copy", file, () -> buffer.clear().asIntBuffer().get(ints));
      faults("crc32", file, () -> new CRC32().update(buffer.clear()));
      faults("crc32c", file, () -> new CRC32C().update(buffer.clear()));
      faults("adler32", file, () -> new Adler32().update(buffer.clear()));
      ByteBuffer zeros = ByteBuffer.allocate(SIZE);
      faults("mismatch", file, () -> buffer.clear().mismatch(zeros));
      faults("getVolatile", file, () -> garbage = (int) INTS.getVolatile(buffer, 0));
      faults("getAndAdd", file, () -> garbage = (int) INTS.getAndAdd(buffer, 0, 1));
      faults("compareAndSet", file, () -> garbage = INTS.compareAndSet(buffer, 0, 1, 2));

      file.write(ByteBuffer.allocate(1), SIZE - 1);
      buffer.putInt(0, 1234);
      ByteBuffer read = ByteBuffer.allocate(4);
      file.read(read, 0);
      say("a later store reaches the file", read.getInt(0));
    }
  }
}
