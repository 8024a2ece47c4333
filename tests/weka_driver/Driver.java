import java.io.*;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.*;
import weka.classifiers.Classifier;
import weka.core.*;

/**
 * Serves _jvm.py over standard input and output until the input ends.
 *
 * <p>Integers have 32 bits, numbers are doubles, both big-endian. Messages, text and arrays of
 * numbers follow their length in bytes. A request is a command and its arguments. A reply is an
 * error text and, if that is empty, the results.
 */
public class Driver {
  private static final long STACK_BYTES = 1L << 30; // Weka's trees recurse

  private final DataInputStream request;
  private final DataOutputStream reply;

  private Driver(byte[] request, OutputStream reply) {
    this.request = new DataInputStream(new ByteArrayInputStream(request));
    this.reply = new DataOutputStream(reply);
  }

  public static void main(String[] arguments) {
    System.setOut(System.err); // what Weka prints must stay out of the replies
    new Thread(null, Driver::serve, "weka", STACK_BYTES).start();
  }

  private static void serve() {
    var in = new DataInputStream(System.in);
    var out = new DataOutputStream(new FileOutputStream(FileDescriptor.out));
    try {
      while (true) {
        byte[] reply = answer(in.readNBytes(in.readInt()));
        out.writeInt(reply.length);
        out.write(reply);
      }
    } catch (IOException closed) {
      System.exit(0);
    }
  }

  private static byte[] answer(byte[] request) throws IOException {
    var reply = new ByteArrayOutputStream();
    var driver = new Driver(request, reply);
    try {
      driver.writeText("");
      switch (driver.readText()) {
        case "run" -> driver.run();
        case "read_arff" -> driver.readArff();
        default -> throw new IllegalArgumentException("unknown command");
      }
    } catch (Throwable failure) {
      reply.reset();
      driver.writeText(failure.toString());
    }
    return reply.toByteArray();
  }

  private void run() throws Exception {
    String name = readText();
    String options = readText();
    int repeats = request.readInt();
    Instances header = readHeader();
    Instances train = readRows(header);
    Instances test = readRows(header);

    Classifier model = null;
    var probabilities = new double[test.size()][];
    long fitNanos = Long.MAX_VALUE;
    long predictNanos = Long.MAX_VALUE;
    for (int repeat = 0; repeat < repeats; repeat++) {
      model = configured(name, options);
      long start = System.nanoTime();
      model.buildClassifier(train);
      long fitted = System.nanoTime();
      for (int row = 0; row < test.size(); row++) {
        probabilities[row] = model.distributionForInstance(test.get(row));
      }
      predictNanos = Math.min(predictNanos, System.nanoTime() - fitted);
      fitNanos = Math.min(fitNanos, fitted - start);
    }
    var labels = new double[test.size()];
    for (int row = 0; row < test.size(); row++) {
      labels[row] = model.classifyInstance(test.get(row));
    }

    writeText(model.toString());
    writeNumbers(Arrays.stream(probabilities).flatMapToDouble(Arrays::stream).toArray());
    writeNumbers(labels);
    writeNumbers(fitNanos / 1e9, predictNanos / 1e9);
  }

  private static Classifier configured(String name, String options) throws Exception {
    var model = (Classifier) Class.forName(name).getConstructor().newInstance();
    String[] words = Utils.splitOptions(options);
    ((OptionHandler) model).setOptions(words);
    Utils.checkForRemainingOptions(words);
    return model;
  }

  private void readArff() throws Exception {
    Instances table;
    try (var reader = new BufferedReader(new FileReader(readText(), StandardCharsets.UTF_8))) {
      table = new Instances(reader);
    }
    writeText(table.relationName());
    writeNumbers(table.stream().mapToDouble(Instance::weight).toArray());
    reply.writeInt(table.numAttributes());
    for (int column = 0; column < table.numAttributes(); column++) {
      Attribute attribute = table.attribute(column);
      writeText(attribute.name());
      writeText(Attribute.typeToString(attribute));
      int levels = attribute.isNominal() || attribute.isString() ? attribute.numValues() : 0;
      reply.writeInt(levels);
      for (int level = 0; level < levels; level++) {
        writeText(attribute.value(level));
      }
      writeNumbers(table.attributeToDoubleArray(column));
    }
  }

  /** Each attribute's name and levels, with -1 levels for a numeric one. The class is last. */
  private Instances readHeader() throws IOException {
    var attributes = new ArrayList<Attribute>();
    for (int left = request.readInt(); left > 0; left--) {
      String name = readText();
      int count = request.readInt();
      var levels = new ArrayList<String>();
      while (levels.size() < count) {
        levels.add(readText());
      }
      attributes.add(count < 0 ? new Attribute(name) : new Attribute(name, levels));
    }
    var header = new Instances("table", attributes, 0);
    header.setClassIndex(attributes.size() - 1);
    return header;
  }

  /** The rows' weights, then their cells row by row: a level's code, or NaN for missing. */
  private Instances readRows(Instances header) throws IOException {
    var weights = ByteBuffer.wrap(readBytes()).asDoubleBuffer();
    var cells = ByteBuffer.wrap(readBytes()).asDoubleBuffer();
    var rows = new Instances(header, weights.remaining());
    while (weights.hasRemaining()) {
      var values = new double[header.numAttributes()];
      cells.get(values);
      rows.add(new DenseInstance(weights.get(), values));
    }
    return rows;
  }

  private byte[] readBytes() throws IOException {
    return request.readNBytes(request.readInt());
  }

  private String readText() throws IOException {
    return new String(readBytes(), StandardCharsets.UTF_8);
  }

  private void writeBytes(byte[] bytes) throws IOException {
    reply.writeInt(bytes.length);
    reply.write(bytes);
  }

  private void writeText(String text) throws IOException {
    writeBytes(text.getBytes(StandardCharsets.UTF_8));
  }

  private void writeNumbers(double... numbers) throws IOException {
    var bytes = ByteBuffer.allocate(Double.BYTES * numbers.length);
    bytes.asDoubleBuffer().put(numbers);
    writeBytes(bytes.array());
  }
}
