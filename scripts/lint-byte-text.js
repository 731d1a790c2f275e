// An ESLint rule: Node's file and process functions must not be given ByteText. See src/core/byte-text.ts.

const NODE_IO = /@types\/node\/(fs|fs\/promises|child_process)\.d\.ts$/;

export const noByteTextToNode = {
  meta: { messages: { garbled: 'Node would encode this ByteText as UTF-8 again. Pass bytesOf(it).' } },
  create(context) {
    const services = context.sourceCode.parserServices;
    const checker = services.program.getTypeChecker();
    const isByteText = (node) => /^ByteText\b/.test(checker.typeToString(services.getTypeAtLocation(node)));
    const holdsByteText = (node) =>
      node.type === 'TemplateLiteral' ? node.expressions.some(isByteText) : isByteText(node);
    return {
      CallExpression(call) {
        const signature = checker.getResolvedSignature(services.esTreeNodeToTSNodeMap.get(call));
        if (!NODE_IO.test(signature?.declaration?.getSourceFile().fileName ?? '')) return;
        for (const node of call.arguments.filter(holdsByteText))
          context.report({ node, messageId: 'garbled' });
      },
    };
  },
};
